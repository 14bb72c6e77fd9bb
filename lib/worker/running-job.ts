import type { EntityManager } from 'typeorm';
import { type Duration, parseDuration } from '../jobs/duration.js';
import { JobSnoozedError } from '../jobs/errors.js';
import type { Metadata } from '../jobs/job-options.js';
import { Job } from '../jobs/job.js';
import type { Run } from './run.js';

/** What a job's methods ask of the process that runs it. */
export interface JobControl {
  updateProgress(run: Run, value: unknown): Promise<void>;
  complete(run: Run, manager: EntityManager, result: unknown): Promise<void>;
}

/** The `Job` that a handler receives. The run behind it is private, so logging a job shows only the job. */
export class RunningJob extends Job {
  readonly id: string;
  readonly name: string;
  readonly queue: string;
  /** Replaced by a schema's output before the handler runs. */
  data: unknown;
  readonly metadata: Metadata;
  readonly attempt: number;
  readonly maxAttempts: number;
  readonly enqueuedAt: Date;
  readonly scheduledFor: Date | null;
  readonly batchId: string | null;
  readonly #run: Run;
  readonly #control: JobControl;

  constructor(run: Run, control: JobControl) {
    super();
    const { id, name, queue, policy, attempts, enqueuedAt } = run.claimed;
    this.id = String(id);
    this.name = name;
    this.queue = queue;
    this.data = undefined;
    this.metadata = policy.metadata ?? {};
    this.attempt = attempts + 1;
    this.maxAttempts = policy.attempts ?? 1;
    this.enqueuedAt = new Date(enqueuedAt);
    this.scheduledFor = policy.scheduledFor === undefined ? null : new Date(policy.scheduledFor);
    this.batchId = (policy.batch ?? policy.callbackOf)?.toString() ?? null;
    this.#run = run;
    this.#control = control;
  }

  get signal(): AbortSignal {
    return this.#run.signal;
  }

  updateProgress(value: unknown): Promise<void> {
    return this.#control.updateProgress(this.#run, value);
  }

  snooze(duration: Duration): never {
    // Noted as well as thrown, so that a handler's catch-all cannot turn a snooze into a completion.
    this.#run.snoozedFor = parseDuration(duration);
    throw new JobSnoozedError(this.id);
  }

  async complete(options: { manager: EntityManager; result?: unknown }): Promise<void> {
    await this.#control.complete(this.#run, options?.manager, options?.result);
  }
}
