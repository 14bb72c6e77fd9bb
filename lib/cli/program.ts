import { createRequire } from 'node:module';
import { Command, InvalidArgumentError, Option } from 'commander';
import { z } from 'zod';
import { readDuration } from '../jobs/duration.js';
import { describeFailure, type Report, UsageError } from './output.js';
import type { WorkOptions } from './work.js';

const MAX_PROCESSES = 1000;

function duration(text: string): number {
  const ms = readDuration(text);
  if (ms === undefined) throw new InvalidArgumentError('Expected a duration such as 30s or 5m.');
  return ms;
}

/** A time without an offset is refused, since it would depend on this machine's zone. */
function time(text: string): Date {
  const ago = /[a-z]$/i.test(text) ? readDuration(text) : undefined;
  if (ago !== undefined) return new Date(Date.now() - ago);
  if (z.union([z.iso.date(), z.iso.datetime({ offset: true })]).safeParse(text).success) return new Date(text);
  throw new InvalidArgumentError(
    'Expected a time such as 2030-01-31T09:00:00Z, a UTC date, or how long ago, such as 2h.',
  );
}

function processCount(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_PROCESSES) return Number(text);
  throw new InvalidArgumentError(`Expected a whole number from 1 to ${MAX_PROCESSES}.`);
}

/** Makes a command's action. Each loads its own code, which keeps the help quick and a supervisor small. */
function reporting<Options>(
  run: (options: Options, args: string[]) => Promise<Report>,
): (this: Command) => Promise<void> {
  return async function () {
    const { json, text, failed } = await run(this.optsWithGlobals() as Options, this.args);
    process.stdout.write(`${this.optsWithGlobals().json ? JSON.stringify(json, null, 2) : text}\n`);
    if (failed) process.exitCode = 1;
  };
}

export function createProgram(): Command {
  const { version } = createRequire(import.meta.url)('nestjs-solid-queue/package.json') as { version: string };
  const program = new Command('solid-queue')
    .version(version)
    .description('Runs and looks after a nestjs-solid-queue installation.')
    .addOption(new Option('--url <url>', 'a postgres:, mysql:, mariadb: or sqlite: URL').env('DATABASE_URL'))
    .option('--schema <name>', "the queue's PostgreSQL schema (default: SOLID_QUEUE_SCHEMA, or solid_queue)")
    .option('--json', 'print JSON')
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: (text, write) => write(describeFailure(text)) })
    .exitOverride();

  program
    .command('doctor')
    .description('check the installation, and say how to cure what is wrong')
    .addOption(
      new Option('--max-latency <duration>', 'warn of jobs that have waited longer')
        .argParser(duration)
        .default(300_000, '5m'),
    )
    .addOption(
      new Option('--max-transaction-age <duration>', 'warn of older transactions')
        .argParser(duration)
        .default(60_000, '1m'),
    )
    .action(reporting(async (options: never) => (await import('./doctor.js')).doctor(options)));

  program
    .command('migrate')
    .description("create or upgrade the queue's tables")
    .option('--print', 'print the SQL that is still to run, and change nothing')
    .action(reporting(async (options: never) => (await import('./migrate.js')).migrate(options)));

  program
    .command('check')
    .description('check configuration files, with no database')
    .addOption(new Option('--config <file>', 'a queue.yml').env('SOLID_QUEUE_CONFIG'))
    .addOption(new Option('--recurring <file>', 'a recurring.yml').env('SOLID_QUEUE_RECURRING_SCHEDULE'))
    .action(reporting(async (options: never) => (await import('./check.js')).check(options)));

  program
    .command('stats')
    .description('show queues and processes')
    .option('--exact', 'count every job, however long that takes')
    .action(reporting(async (options: never) => (await import('./stats.js')).stats(options)));

  for (const [verb, description] of [
    ['pause', "stop every process from starting these queues' jobs"],
    ['resume', 'let paused queues go on'],
  ] as const) {
    program
      .command(verb)
      .description(description)
      .argument('<queues...>')
      .action(
        reporting(async (options: never, queues) =>
          (await import('./pause.js')).setPaused(verb === 'pause', queues, options),
        ),
      );
  }

  program
    .command('retry')
    .description('run failed jobs again, by id or by filter')
    .argument('[ids...]')
    .option('--all', 'every failed job')
    .option('--queue <queue>', 'only jobs of this queue')
    .option('--name <name>', 'only jobs with this name')
    .option('--key <key>', 'only jobs with this unique, concurrency or rate key')
    .option('--batch-id <id>', 'only members of this batch')
    .option('--since <time>', 'only jobs enqueued at or after this time, or this long ago', time)
    .option('--until <time>', 'only jobs enqueued before this time, or this long ago', time)
    .addOption(new Option('--state <state>', 'failed by default').choices(['failed', 'cancelled']))
    .action(reporting(async (options: never, ids) => (await import('./retry.js')).retry(ids, options)));

  program
    .command('work')
    .description("run an app's workers, with no HTTP server")
    .requiredOption('--module <file>', "the compiled file of the app's module")
    .option('--export <name>', 'its class, where the file exports several modules')
    .option('--processes <count>', 'supervise this many processes, whatever queue.yml says', processCount)
    .addOption(new Option('--child <index>').argParser(Number).hideHelp())
    .action(async (options: WorkOptions) => {
      const ignored = ['url', 'schema', 'json'].find((name) => program.getOptionValueSource(name) === 'cli');
      if (ignored)
        throw new UsageError(`work takes its settings from the app's module, so --${ignored} would have no effect.`);
      await (await import('./work.js')).work(options);
    });

  return program;
}
