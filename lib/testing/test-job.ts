import { type Duration, parseDuration } from '../jobs/duration.js';
import { JobSnoozedError } from '../jobs/errors.js';
import type { Metadata } from '../jobs/job-options.js';
import { Job } from '../jobs/job.js';
import { decodeJson, encodeJson, type Jsonified } from '../jobs/json.js';
import { InvalidOptionsError } from '../jobs/validation.js';

export type TestJobOptions = Partial<Omit<Job, 'data' | 'updateProgress' | 'snooze' | 'complete'>>;

/** A job with no database behind it, which notes what its handler asks of it. */
export class TestJob<T = unknown> extends Job<T> {
  readonly id: string = '1';
  readonly name: string = 'test';
  readonly queue: string = 'test';
  readonly data: Jsonified<T>;
  readonly metadata: Metadata = {};
  readonly attempt: number = 1;
  readonly maxAttempts: number;
  readonly enqueuedAt: Date = new Date();
  readonly scheduledFor: Date | null = null;
  readonly batchId: string | null = null;
  readonly signal: AbortSignal = new AbortController().signal;

  /** Each value given to `updateProgress`. */
  readonly progress: unknown[] = [];
  /** The milliseconds given to `snooze`. */
  snoozedFor: number | undefined;
  /** Set by `complete`. */
  completion: { result: unknown } | undefined;

  constructor(data: T, options: TestJobOptions) {
    super();
    this.data = decodeJson(encodeJson(data, 'data', Infinity)) as Jsonified<T>;
    this.maxAttempts = options.attempt ?? 1;
    for (const [key, value] of Object.entries(options)) {
      if (!Object.hasOwn(this, key)) throw new InvalidOptionsError(`createTestJob has no option "${key}".`);
      if (value !== undefined) Object.assign(this, { [key]: value });
    }
  }

  async updateProgress(value: unknown): Promise<void> {
    encodeJson(value, 'progress', Infinity);
    this.progress.push(value);
  }

  snooze(duration: Duration): never {
    this.snoozedFor = parseDuration(duration);
    throw new JobSnoozedError(this.id);
  }

  async complete({ result }: Parameters<Job['complete']>[0]): Promise<void> {
    this.completion = { result };
  }
}

/** A job for calling a handler directly. Its data goes through JSON, as a stored job's does. */
export function createTestJob<T>(data: T, options: TestJobOptions = {}): TestJob<T> {
  return new TestJob(data, options);
}
