// Times each dashboard page, health, the doctor and the command beside a million finished and a million ready jobs:
// `node launch.ts dashboard [postgres] [mariadb] [sqlite] [--queues 1,1000]`.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { parseArgs, promisify } from 'node:util';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { DataSource } from 'typeorm';
import { Diagnostics } from '../lib/admin/diagnostics.js';
import { SolidQueueDashboardModule } from '../lib/dashboard/index.js';
import {
  Process,
  Processor,
  SolidQueue,
  SolidQueueHealthIndicator,
  SolidQueueModule,
  WakeUpSelector,
} from '../lib/index.js';
import { Database } from '../lib/storage/database.js';
import type { Target } from './contenders/driver.js';
import { dataSourceOptions } from './contenders/nest-app.js';
import { JOBS, seed } from './dashboard-seed.js';
import { median, now, range } from './support/numbers.js';
import { Servers } from './support/servers.js';

const REPEATS = 5;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    queues: { type: 'string', default: '1,1000' },
  },
});

const PAGES: Record<string, [view: string, input: object]> = {
  overview: ['overview', {}],
  'overview, 24 h': ['overview', { minutes: 1440 }],
  queue: ['overview', { queue: 'queue-0' }],
  'ready jobs': ['jobs', { filter: { state: 'ready' } }],
  'completed jobs': ['jobs', { filter: { state: 'completed' } }],
  'failed jobs': ['jobs', { filter: { state: 'failed' } }],
  'ready jobs of a queue and name': ['jobs', { filter: { state: 'ready', queue: 'queue-0', name: 'job-1' } }],
  job: ['job', { id: String(JOBS) }],
  failures: ['failures', {}],
  schedules: ['schedules', {}],
  batches: ['batches', {}],
  processes: ['processes', {}],
};

/** Its queue is paused, so the jobs stay. Every other name is unhandled, which is the slower case. */
@Processor('queue-0')
class OneName {
  @Process('job-0')
  run(): void {}
}

async function medianTime(work: () => Promise<unknown>): Promise<number> {
  const samples: number[] = [];
  while (samples.length < REPEATS) {
    const startedAt = now();
    await work();
    samples.push(now() - startedAt);
  }
  return Math.round(median(samples));
}

async function timePages(url: string): Promise<Record<string, number>> {
  const times: Record<string, number> = {};
  for (const [page, [view, input]] of Object.entries(PAGES)) {
    times[page] = await medianTime(async () => {
      const response = await fetch(`${url}/solid-queue?${new URLSearchParams({ view, input: JSON.stringify(input) })}`);
      const body = await response.text();
      if (!response.ok) throw new Error(`The page "${page}" answered ${response.status}: ${body}`);
    });
  }
  return times;
}

function runCommand(command: string, { url }: Target): Promise<unknown> {
  const main = join(import.meta.dirname, '../lib/cli/main.js');
  return promisify(execFile)(process.execPath, [main, command, '--url', url]);
}

async function measure(target: Target, queues: number): Promise<Record<string, number>> {
  const dataSource = await new DataSource(dataSourceOptions(target)).initialize();

  @Module({
    imports: [
      SolidQueueModule.forRoot({ dataSource }),
      SolidQueueDashboardModule.register({ guards: [{ canActivate: () => true }] }),
    ],
    providers: [OneName],
  })
  class App {}

  const app = await NestFactory.create(App, { logger: ['error'] });
  try {
    await app.listen(0, '127.0.0.1');
    const solidQueue = app.get(SolidQueue);
    await solidQueue.stop();
    await solidQueue.queue('queue-0').pause();
    await seed(dataSource, queues);
    for (const index of range(200))
      await solidQueue.upsertRecurring(`task-${index}`, { schedule: '0 0 1 1 *', queue: 'queue-0', name: 'job-0' });
    await solidQueue.start();
    const thresholds = { maxLatency: 60_000, maxTransactionAge: 60_000 };
    const doctor = new Diagnostics(app.get(Database), app.get(WakeUpSelector), solidQueue.insights, thresholds);
    const health = app.get(SolidQueueHealthIndicator);
    return {
      ...(await timePages(await app.getUrl())),
      health: await medianTime(() => health.isHealthy('queue')),
      'health with maxQueueLatency': await medianTime(() => health.isHealthy('queue', { maxQueueLatency: '1d' })),
      doctor: await medianTime(() => doctor.run()),
      // The command would load the package's SQLite driver, which may be compiled for another Node.
      ...(target.kind !== 'sqlite' && { 'solid-queue stats': await medianTime(() => runCommand('stats', target)) }),
    };
  } finally {
    await app.close();
    await dataSource.destroy();
  }
}

const servers = new Servers();
const table: Record<string, Record<string, number>> = {};
try {
  for (const kind of (positionals.length > 0 ? positionals : ['postgres']) as Target['kind'][]) {
    for (const queues of values.queues.split(',').map(Number)) {
      const database = await servers.createDatabase(kind);
      console.error(`Seeding ${kind} with ${queues} queue(s)…`);
      for (const [page, ms] of Object.entries(await measure(database.target, queues)))
        (table[page] ??= {})[`${kind}, ${queues} ${queues === 1 ? 'queue' : 'queues'}`] = ms;
      await database.drop();
    }
  }
} finally {
  await servers.stop();
}
console.log(`Milliseconds from request to whole answer, median of ${REPEATS}.`, servers.descriptions);
console.table(table);
