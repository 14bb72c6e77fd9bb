import { DataSource } from 'typeorm';
import {
  getQueueToken,
  SolidQueue,
  SolidQueueModule,
  type JobOptions,
  type JobState,
  type Queue,
  type SolidQueueOptions,
} from '../../lib/index.js';
import { range } from '../support/numbers.js';
import { leaveBlocked } from './blocked-jobs.js';
import type { Driver, Handler, JobData, Setup, Target } from './driver.js';
import { bootApp } from './nest-app.js';
import { DefinedJob, jobName, processorsFor, queueName } from './solid-queue-processors.js';

function moduleOptions({ concurrency, prune, features = {} }: Setup): SolidQueueOptions {
  const { wildcard, fixedPolling, noSignals, schedules } = features;
  const yearly = (index: number): string => `${index % 60} ${index % 24} ${1 + (index % 28)} 7 *`;
  return {
    autoStart: false,
    ...(!concurrency && { workers: false }),
    ...(wildcard && { workers: [{ queues: '*', concurrency }] }),
    ...(prune && { retention: { completed: '1s' } }),
    ...(fixedPolling && { adaptivePolling: false }),
    ...(noSignals && { wakeUpAdapter: 'in_process' }),
    ...(schedules && {
      recurring: Object.fromEntries(
        range(schedules).map((n) => [
          `task-${n}`,
          { schedule: yearly(n), queue: queueName(0), name: 'task', data: { n } },
        ]),
      ),
    }),
  };
}

function jobOptions({ keys, features = {} }: Setup): (data: JobData) => JobOptions | undefined {
  const { delay, failOnce, unique, rateLimit } = features;
  if (keys) return ({ n }) => ({ concurrencyLimit: { key: `key-${n % keys}` } });
  if (unique) return ({ n }) => ({ unique: { key: `key-${n}` } });
  // High enough never to hold a job back: what is measured is the cost of keeping count.
  if (rateLimit) return ({ n }) => ({ rateLimit: { key: `key-${n % 100}`, max: 100_000, per: '1s' } });
  if (failOnce) return () => ({ attempts: 2, backoff: 1 });
  return () => (delay ? { delay } : undefined);
}

export async function open(target: Target, setup: Setup, handle: Handler): Promise<Driver> {
  const { via = 'injected queue', queues: queueCount = 1, names = 1, blocked } = setup.features ?? {};
  const leftBlocked = blocked ? await leaveBlocked(target, blocked) : 0;
  const queueNames = range(queueCount).map(queueName);
  const app = await bootApp(target, {
    imports: [
      SolidQueueModule.forRoot(moduleOptions(setup)),
      SolidQueueModule.registerQueue(...queueNames.map((name) => ({ name }))),
    ],
    providers: setup.concurrency ? processorsFor(setup, handle) : [],
  });
  const service = app.get(SolidQueue);
  const dataSource = app.get(DataSource);
  const queues = queueNames.map((name) => app.get<Queue>(getQueueToken(name)));
  const first = queues[0]!;

  const options = jobOptions(setup);
  const jobNames = range(names).map(jobName);
  const name = ({ n }: JobData): string => jobNames[n % names]!;
  const entries = (all: JobData[]): { name: string; data: JobData; options?: JobOptions }[] =>
    all.map((data) => ({ name: name(data), data, options: options(data) }));

  function add(data: JobData): Promise<unknown> {
    if (via === 'definition') return service.add(DefinedJob, data);
    if (via === 'service') return service.queue(queueName(0)).add(name(data), data);
    if (via === 'transaction') return dataSource.transaction((manager) => first.add(name(data), data, { manager }));
    return queues[data.n % queueCount]!.add(name(data), data, options(data));
  }

  function addBulk(all: JobData[]): Promise<unknown> {
    if (via === 'batch')
      return service.batch({}, async (batch) => void (await batch.addBulk(queueName(0), entries(all))));
    if (via === 'transaction') return dataSource.transaction((manager) => first.addBulk(entries(all), { manager }));
    if (queueCount === 1) return first.addBulk(entries(all));
    const byQueue = Map.groupBy(all, ({ n }) => queues[n % queueCount]!);
    return Promise.all([...byQueue].map(([queue, some]) => queue.addBulk(entries(some))));
  }

  // In SQL, as for the peers: `counts()` also reads all of the history, which would be charged to the measured time.
  const table = (name: string): string => `solid_queue${target.kind === 'postgres' ? '.' : '_'}${name}`;
  async function count(...amounts: string[]): Promise<number> {
    const total = amounts.map((amount) => `(SELECT ${amount})`).join(' + ');
    const [row] = await dataSource.query<{ total: string | number }[]>(`SELECT ${total} AS total`);
    return Number(row!.total);
  }
  const finished = (state: JobState): string => `COUNT(*) FROM ${table('finished')} WHERE state = '${state}'`;
  const unfinished = [
    ...['scheduled', 'intake', 'blocked', 'ready'].map((name) => `COUNT(*) FROM ${table(name)}`),
    `COALESCE(SUM(size), 0) FROM ${table('claims')}`,
    finished('failed'),
  ];

  return {
    add,
    addBulk,
    start: async () => service.start(),
    stop: () => service.stop(),
    anyRunning: async () => (await service.list({ state: 'running' }, { limit: 1 })).jobs.length > 0,
    unfinished: async () => (await count(...unfinished)) - leftBlocked,
    history: () => count(finished('completed')),
    close: () => app.close(),
  };
}
