import { Argument, Command, InvalidArgumentError } from 'commander';
import { readFileSync, writeFileSync } from 'node:fs';
import { cpus, totalmem, type } from 'node:os';
import { join } from 'node:path';
import { CONTENDERS } from './contenders/contenders.js';
import { scenarioMarkdown, settingsMarkdown } from './report/markdown.js';
import type { Results } from './report/results.js';
import { GROUPS } from './scenarios/index.js';
import { Bench, type Options } from './support/bench.js';
import { now } from './support/numbers.js';
import { Servers } from './support/servers.js';

const scenarios = Object.values(GROUPS).flat();
const ids = CONTENDERS.map(({ id }) => id);

function positive(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('Give a number above 0.');
  return Number(text);
}

function contenderIds(text: string): string[] {
  const given = text.split(',');
  if (!given.every((id) => ids.includes(id))) throw new InvalidArgumentError(`Choose from ${ids.join(', ')}.`);
  return given;
}

function describeContenders(only: string[] = ids): Record<string, string> {
  const version = (name: string): string => {
    const manifest = readFileSync(join(process.env.BENCH_ROOT!, 'bench', 'node_modules', name, 'package.json'), 'utf8');
    return (JSON.parse(manifest) as { version: string }).version;
  };
  return Object.fromEntries(
    CONTENDERS.filter(({ id }) => only.includes(id)).map(({ label, peer, settings }) => [
      label,
      peer ? `${version(peer)}; ${settings}` : settings,
    ]),
  );
}

const command = new Command('npm run bench --')
  .addArgument(
    new Argument('[scenario...]', 'scenarios or groups of them; peers by default').choices([
      ...Object.keys(GROUPS),
      ...scenarios.map(({ name }) => name),
    ]),
  )
  .option('--rounds <count>', 'rounds for each contender (default: 3, or 1 for the long scenarios)', positive)
  .option('--scale <factor>', 'multiplies job counts and durations', positive, 1)
  .option('--only <ids>', `contenders, with commas: ${ids.join(', ')}`, contenderIds)
  .option('--case <texts>', 'only the wide cases with one of these in their name, with commas', (text) =>
    text.split(','),
  )
  .option('--json <file>', 'saves the results, for npm run report')
  .option('--profile <directory>', "saves CPU profiles of our processes and prints each one's hottest functions")
  .parse();
const options = command.opts<Options & { json?: string }>();
const chosen = (command.args.length > 0 ? command.args : ['peers']).flatMap(
  (name) => GROUPS[name] ?? scenarios.filter((scenario) => scenario.name === name),
);

const servers = new Servers();
const machine = {
  Machine: `${cpus().length} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()}`,
  'Node.js': process.versions.node,
};
const results: Results = { settings: {}, scenarios: [] };

try {
  for (const { name, description, run } of new Set(chosen)) {
    const began = now();
    const bench = new Bench(name, options, servers);
    await run(bench);
    const { columns, failures } = bench;
    const result = { name, description, scale: options.scale, seconds: (now() - began) / 1000, columns, failures };
    results.scenarios.push(result);
    results.settings = { ...machine, ...servers.descriptions, ...describeContenders(options.only) };

    console.log(`\n${scenarioMarkdown(result)}\n`);
    console.error(`  ${name} took ${result.seconds.toFixed(0)} s`);
    if (options.json) writeFileSync(options.json, `${JSON.stringify(results, null, 2)}\n`);
    if (failures.length > 0) process.exitCode = 1;
  }
  console.log(settingsMarkdown(results));
} finally {
  await servers.stop();
}
