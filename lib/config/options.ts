import type { DataSource, DataSourceOptions } from 'typeorm';
import type { Duration } from '../jobs/duration.js';
import type { SolidQueueHooks } from '../jobs/hooks.js';
import type { JobOptions } from '../jobs/job-options.js';
import type { WakeUpAdapter } from '../wake-up/wake-up-adapter.js';
import type { DeclaredTask } from './recurring-task.js';

export interface AdaptivePollingOptions {
  /** At least 1 ms. Default: `'50ms'`. Lower means more queries while work trickles in. */
  minInterval?: Duration;
  /** At most 5 minutes. Default: `'5s'` while signals cross processes, else `'1s'`. A job with no signal waits this long. */
  maxInterval?: Duration;
  /** Above 1, at most 5. Default: 1.5. Higher reaches `maxInterval` after a shorter lull. */
  backoffFactor?: number;
  /** At least 0.1, below 1. Default: 0.7. Lower reaches `minInterval` after a shorter burst. */
  speedupFactor?: number;
  /** How many polls decide whether the worker is busy, from 3 to 1,000. Default: 10. More adapts more slowly. */
  windowSize?: number;
}

interface PollingOptions {
  /** The base interval. Default: `'100ms'`. With adaptation off, an idle worker queries this often. */
  pollingInterval?: Duration;
  /** Default: on, except under `NODE_ENV=test`. Off, polling neither backs off when idle nor speeds up. */
  adaptivePolling?: boolean | AdaptivePollingOptions;
}

/** A worker's polling options override the module's, key by key. */
export interface WorkerOptions extends PollingOptions {
  /** A name, `'*'`, a `'prefix*'` or a list, most urgent first. Default: `'*'`. A busy queue starves those after it. */
  queues?: string | readonly string[];
  /** Jobs at once. Default: the processors' own. Handlers that query need that many connections in the app's pool. */
  concurrency?: number;
  /** How many children of `solid-queue work` run this worker. Default: 1. Each opens its own connections. */
  processes?: number;
}

/** How long finished jobs stay; `Infinity` or `'forever'` keeps them. Longer costs disk, not speed. */
export interface RetentionOptions {
  /** Default: `'1d'`. 0 keeps no history, so `getJob` finds no result. */
  completed?: Duration;
  /** Default: until retried or removed. With a limit, a failure that nobody saw is deleted. */
  failed?: Duration;
  /** Default: as `completed`, but at least `'1d'`. */
  cancelled?: Duration;
}

export interface SolidQueueOptions extends PollingOptions {
  /**
   * A data source, its name, or options for one that the module owns. Default: the app's default `DataSource`.
   * Jobs in another database cannot commit with the app's own writes.
   */
  dataSource?: string | DataSource | DataSourceOptions;
  /** PostgreSQL only. Default: `'solid_queue'`. Changing it leaves jobs behind, and hosted data APIs expose `public`. */
  schema?: string;
  /** Creates or upgrades the tables at boot. Default: `true`. With `false`, a boot fails until `solid-queue migrate` has run. */
  migrate?: boolean;
  /** Default: `'automatic'`, the best path that a probe proves. With `'in_process'`, other processes wait for their poll. */
  wakeUpAdapter?: 'automatic' | 'in_process' | 'postgresql' | 'redis' | WakeUpAdapter;
  /** Carries signals, never jobs. Default: `SOLID_QUEUE_REDIS_URL`. Give it to every process, or their signals miss. */
  redisUrl?: string;
  /** A direct connection for LISTEN, past a pooler. Default: `SOLID_QUEUE_LISTEN_URL`. It must reach the same database. */
  listenUrl?: string;
  /**
   * Default: one worker for each processor's queue. `false` only enqueues and fires no schedules, as does
   * `SOLID_QUEUE_WORKERS=false`. A queue that a list leaves out is not worked by this process.
   */
  workers?: readonly WorkerOptions[] | false;
  /** Default: `true`. With `false`, nothing runs until `SolidQueue.start()`. */
  autoStart?: boolean;
  /** The path of a `queue.yml` that lists the workers. Default: none. Bare numbers there are seconds. */
  configFile?: string;
  /**
   * Tasks by key, or the path of a `recurring.yml`. Default: none. A renamed key is a new task, with no catch-up.
   * `false` fires no schedules in this process, as does `SOLID_QUEUE_SKIP_RECURRING=true`.
   */
  recurring?: Record<string, DeclaredTask> | string | false;
  /** Under the queue's, the definition's and the call's options. Default: none. Jobs already stored keep theirs. */
  defaultJobOptions?: JobOptions;
  /** Default: none. They run for every job, so a slow hook slows them all. */
  hooks?: SolidQueueHooks;
  /** Default: `'5s'`. Each beat is a query. */
  heartbeatInterval?: Duration;
  /**
   * A process silent for longer loses its jobs. At least two heartbeats. Default: `'20s'`.
   * Shorter recovers sooner from a crash, but a blocked event loop then makes jobs run twice.
   */
  aliveThreshold?: Duration;
  /** Then running jobs are aborted and put back. Default: `'15s'`. Keep it below the platform's grace period. */
  shutdownTimeout?: Duration;
  /** Default: completed and cancelled jobs stay a day, and failed ones until they are retried or removed. */
  retention?: RetentionOptions;
  /** The limit on a job's data as JSON. Default: 4 MiB. Each running job holds its data in memory. */
  maxPayloadBytes?: number;
}
