import { Command } from 'commander';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { chartSvg } from './chart.js';
import { scenarioMarkdown, settingsMarkdown } from './markdown.js';
import type { Results } from './results.js';

const command = new Command('npm run report --')
  .description('Prints results as Markdown tables and draws the chart.')
  .argument('<json...>', 'files written by --json; of two that hold one scenario, the later wins')
  .option('--svg <file>', 'where the chart goes', join(process.env.BENCH_ROOT!, 'docs', 'performance.svg'))
  .parse();
const { svg } = command.opts<{ svg: string }>();

const runs = command.args.map((file) => JSON.parse(readFileSync(file, 'utf8')) as Results);
const byName = new Map(runs.flatMap(({ scenarios }) => scenarios).map((scenario) => [scenario.name, scenario]));
const results: Results = {
  settings: Object.fromEntries(runs.flatMap(({ settings }) => Object.entries(settings))),
  scenarios: [...byName.values()],
};

console.log([settingsMarkdown(results), ...results.scenarios.map(scenarioMarkdown)].join('\n\n'));

if (results.scenarios.some(({ columns }) => columns.some(({ chart }) => chart))) {
  mkdirSync(dirname(svg), { recursive: true });
  writeFileSync(svg, chartSvg(results));
  console.error(`Wrote ${svg}`);
}
