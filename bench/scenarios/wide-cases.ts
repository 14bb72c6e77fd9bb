import type { Features, Setup, Target } from '../contenders/driver.js';

/** One run: what is left out is 5,000 small jobs, enqueued in bulk and drained by one process at concurrency 24. */
export interface Plan extends Setup {
  jobs?: number;
  perCall?: number;
  callers?: number;
  processes?: number;
  through?: 'pgbouncer' | 'slow network';
  /** Completed jobs that are stored beforehand. */
  history?: number;
}

export interface WideCase {
  name: string;
  /** The smaller run's size and the larger's. */
  sizes: [number, number];
  plan(size: number): Plan;
  databases?: Target['kind'][];
}

/** A case that grows by its number of jobs. */
function jobs(name: string, size: number, plan: Plan, databases?: Target['kind'][]): WideCase {
  return { name: `${name}: jobs`, sizes: [size, size * 10], plan: (jobs) => ({ ...plan, jobs }), databases };
}

/** A case that grows by something else. */
function growing(name: string, size: number, plan: (size: number) => Plan): WideCase {
  return { name, sizes: [size, size * 10], plan };
}

function singly(features: Features): Plan {
  return { perCall: 1, callers: 10, features };
}

export const WIDE_CASES: WideCase[] = [
  jobs('plain', 2000, {}),
  growing('small payloads: bytes', 100, (payloadBytes) => ({ payloadBytes })),
  growing('medium payloads: bytes', 2000, (payloadBytes) => ({ payloadBytes, jobs: 1000, perCall: 200 })),
  growing('large payloads: bytes', 100_000, (payloadBytes) => ({ payloadBytes, jobs: 24, perCall: 4 })),
  growing('few queues: queues', 1, (queues) => ({ features: { queues } })),
  growing('many queues: queues', 100, (queues) => ({ features: { queues } })),
  growing('wildcard worker: queues', 100, (queues) => ({ features: { queues, wildcard: true } })),
  growing('job names: names', 100, (names) => ({ features: { names } })),
  growing('low concurrency: slots', 1, (concurrency) => ({ concurrency })),
  growing('high concurrency, 5 ms jobs: slots', 50, (concurrency) => ({ concurrency, handlerMs: 5, jobs: 3000 })),
  { name: 'worker processes: processes', sizes: [1, 4], plan: (processes) => ({ processes, jobs: 10_000 }) },
  jobs('add, injected queue', 300, singly({ via: 'injected queue' })),
  jobs('add, service', 300, singly({ via: 'service' })),
  jobs('add, definition with a schema', 300, singly({ via: 'definition' })),
  // TypeORM's SQLite driver has one connection, so its transactions cannot overlap.
  jobs('add in a transaction', 50, { ...singly({ via: 'transaction' }), callers: 1 }),
  jobs('bulk in a transaction', 1000, { features: { via: 'transaction' } }),
  jobs('delayed', 1000, { features: { delay: 1 } }),
  jobs('one retry each', 500, { features: { failOnce: true } }),
  jobs('request scope', 500, { features: { requestScope: true } }),
  jobs('unique', 500, { features: { unique: true } }),
  jobs('rate limit', 500, { features: { rateLimit: true } }),
  jobs('100 concurrency keys', 300, { keys: 100 }),
  jobs('one concurrency key', 20, { keys: 1 }),
  jobs('batch', 1000, { perCall: Infinity, features: { via: 'batch' } }),
  jobs('PgBouncer', 2000, { through: 'pgbouncer' }, ['postgres']),
  jobs('2 ms network delay', 2000, { through: 'slow network' }, ['postgres', 'mariadb']),
  growing('history: stored jobs', 10_000, (history) => ({ history })),
];
