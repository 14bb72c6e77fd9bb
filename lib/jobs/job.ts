import type { EntityManager } from 'typeorm';
import type { Duration } from './duration.js';
import type { Metadata } from './job-options.js';
import type { Jsonified } from './json.js';

/** What a handler receives. `Job<T>` types `data` as `T` is after JSON, so a `Date` in it is a string. */
// A class, so that decorated signatures can name it without `import type`.
export abstract class Job<T = unknown, Data = Jsonified<T>> {
  abstract readonly id: string;
  abstract readonly name: string;
  abstract readonly queue: string;
  abstract readonly data: Data;
  abstract readonly metadata: Metadata;
  /** 1 on the first run. */
  abstract readonly attempt: number;
  abstract readonly maxAttempts: number;
  abstract readonly enqueuedAt: Date;
  /** A recurring job's tick, the same on retries; otherwise null. */
  abstract readonly scheduledFor: Date | null;
  /** The batch that this job is a member or a callback of; otherwise null. */
  abstract readonly batchId: string | null;
  /** Aborts on timeout, cancel, the shutdown deadline and a lost claim. */
  abstract readonly signal: AbortSignal;

  /** Stores any JSON value for `getJob` and the dashboard. */
  abstract updateProgress(value: unknown): Promise<void>;

  /** Ends this run by throwing, and runs the job again later. It uses no attempt. */
  abstract snooze(duration: Duration): never;

  /** Completes the job inside `manager`'s transaction, or throws `ClaimLostError` to roll that transaction back. */
  abstract complete(options: { manager: EntityManager; result?: unknown }): Promise<void>;
}
