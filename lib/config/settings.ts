import type { DataSource, DataSourceOptions } from 'typeorm';
import type { SolidQueueHooks } from '../jobs/hooks.js';
import type { JobOptions } from '../jobs/job-options.js';
import type { WakeUpAdapter } from '../wake-up/wake-up-adapter.js';
import type { DeclaredTask } from './recurring-task.js';

/** One worker's polling, in milliseconds, with the module's settings and the worker's own merged. */
export interface PollingSettings {
  baseInterval: number;
  adaptive: boolean;
  minInterval: number;
  /** Undefined where none was given: the limit then depends on whether signals cross processes. */
  maxInterval: number | undefined;
  backoffFactor: number;
  speedupFactor: number;
  windowSize: number;
}

export interface WorkerSettings {
  /** Names, `'*'` or `'prefix*'`, most urgent first. */
  queues: string[];
  /** Undefined where none was given: the processors' own then holds. */
  concurrency: number | undefined;
  polling: PollingSettings;
  /** How many children of `solid-queue work` run this worker. */
  processes: number;
}

/** How long finished jobs stay, in milliseconds; `Infinity` for good. */
export interface RetentionSettings {
  completed: number;
  failed: number;
  cancelled: number;
}

/** The validated options, with files and the environment read, defaults filled in and durations in milliseconds. */
export interface Settings {
  dataSource: string | DataSource | DataSourceOptions | undefined;
  schema: string;
  migrate: boolean;
  wakeUpAdapter: 'automatic' | 'in_process' | 'postgresql' | 'redis' | WakeUpAdapter;
  redisUrl: string | undefined;
  listenUrl: string | undefined;
  /** For the default workers. */
  polling: PollingSettings;
  /** `'default'` is one worker for each processor's queue. */
  workers: WorkerSettings[] | 'default' | false;
  autoStart: boolean;
  /** `false` where this process fires no schedules. */
  recurring: Record<string, DeclaredTask> | false;
  defaultJobOptions: JobOptions;
  hooks: SolidQueueHooks;
  heartbeatInterval: number;
  aliveThreshold: number;
  shutdownTimeout: number;
  retention: RetentionSettings;
  maxPayloadBytes: number;
}
