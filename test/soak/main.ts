import { randomInt } from 'node:crypto';
import { InvalidArgumentError, Option, program } from 'commander';
import { soak, type SoakOptions } from './soak.js';
import { DATABASES } from './stage.js';

const atLeast = (min: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= min) return Number(text);
  throw new InvalidArgumentError(`It takes a whole number of at least ${min}.`);
};

const options = program
  .name('npm run soak --')
  .description('Runs producers and workers under random faults, on servers of its own, and checks every guarantee.')
  .addOption(new Option('--database <kind>').choices(DATABASES).default('postgres'))
  .option('--jobs <count>', 'at least this many are acknowledged', atLeast(1), 1_000_000)
  .option('--faults <count>', 'how many to inject', atLeast(0), 100)
  .option('--seed <number>', 'decides the kinds, order and lengths of the faults', atLeast(0), randomInt(1e6))
  .option('--seconds <count>', 'spreads the jobs and faults over this long (default: 2.5 a fault)', atLeast(10))
  .option('--patience <seconds>', 'how much longer adding may take, and then draining', atLeast(1), 180)
  .parse()
  .opts<SoakOptions>();
options.seconds ??= Math.max(10, 2.5 * options.faults);

console.error(JSON.stringify(options));
const report = await soak(options, console.error);
console.log(JSON.stringify(report, null, 2));
process.exitCode = report.passed ? 0 : 1;
