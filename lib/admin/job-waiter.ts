import { z } from 'zod';
import { type Duration, durationSchema } from '../jobs/duration.js';
import { JobCancelledError, JobFailedError, JobNotFoundError } from '../jobs/errors.js';
import type { JobEvent, SolidQueueEvents } from '../jobs/events.js';
import { isFinished, type JobRecord, parseId } from '../jobs/job-record.js';
import { validate } from '../jobs/validation.js';
import type { Database } from '../storage/database.js';
import { locateJobs, readJobs } from '../storage/job-store.js';
import { Bell } from '../support/bell.js';
import { chunksByWeight, distinctBy } from '../support/collections.js';
import { withDeadline } from '../support/deadline.js';
import { Outage } from '../support/outage.js';

export interface WaitOptions {
  /** Default: no limit. */
  timeout?: Duration;
  signal?: AbortSignal;
}

const waitOptionsSchema = z.strictObject({
  timeout: durationSchema.optional(),
  signal: z.instanceof(AbortSignal).optional(),
});

const [MIN_CHECK_MS, MAX_CHECK_MS] = [10, 500];

interface Waiter {
  id: number;
  since: number;
  checkAt: number;
  resolve(job: JobRecord | undefined): void;
  reject(error: unknown): void;
}

/** Waits for jobs to finish. One query checks every waiter that is due, so a process that only enqueues needs no listener. */
export class JobWaiter {
  private readonly waiters = new Set<Waiter>();
  private readonly finishedHere = new Set<number>();
  private readonly bell = new Bell();
  private readonly outage = new Outage('Waiting for jobs');
  private closed = false;

  constructor(
    private readonly database: Database,
    private readonly events: SolidQueueEvents,
  ) {
    void this.loop();
  }

  async waitFor(id: string, options: WaitOptions): Promise<unknown> {
    const { timeout, signal } = validate(waitOptionsSchema, options, 'waitFor options');
    signal?.throwIfAborted();
    const waiter = { id: parseId(id), since: performance.now(), checkAt: 0 } as Waiter;
    const finished = new Promise<JobRecord | undefined>((resolve, reject) =>
      Object.assign(waiter, { resolve, reject }),
    );
    const abort = (): void => waiter.reject(signal!.reason);
    signal?.addEventListener('abort', abort);
    this.add(waiter);
    try {
      const job = await (timeout === undefined
        ? finished
        : withDeadline(finished, timeout, `waitFor timed out: job ${id}`));
      if (!job) throw new JobNotFoundError(id);
      if (job.state === 'failed') throw new JobFailedError(id, job.error);
      if (job.state === 'cancelled') throw new JobCancelledError(id);
      return job.result;
    } finally {
      signal?.removeEventListener('abort', abort);
      this.remove(waiter);
    }
  }

  close(): void {
    this.closed = true;
    for (const waiter of this.waiters)
      waiter.reject(new Error(`The application shut down before job ${waiter.id} finished.`));
    this.bell.ring();
  }

  private readonly onFinished = ({ job }: JobEvent): void => {
    this.finishedHere.add(Number(job.id));
    this.bell.ring();
  };

  private add(waiter: Waiter): void {
    if (this.waiters.size === 0) this.events.on('completed', this.onFinished).on('failed', this.onFinished);
    this.waiters.add(waiter);
    if (this.closed) this.close();
    this.bell.ring();
  }

  private remove(waiter: Waiter): void {
    this.waiters.delete(waiter);
    if (this.waiters.size === 0) this.events.off('completed', this.onFinished).off('failed', this.onFinished);
  }

  private async loop(): Promise<void> {
    while (!this.closed) {
      const now = performance.now();
      const due = [...this.waiters].filter(({ id, checkAt }) => checkAt <= now || this.finishedHere.has(id));
      this.finishedHere.clear();
      let pauseMs = 0;
      try {
        for (const chunk of chunksByWeight(due, 1000)) await this.check(chunk);
        this.outage.succeeded();
      } catch (error) {
        if (!this.closed) pauseMs = this.outage.failed(error);
      }
      const nextAt = [...this.waiters].reduce((soonest, { checkAt }) => Math.min(soonest, checkAt), Infinity);
      await this.bell.wait(Math.max(nextAt - performance.now(), pauseMs, MIN_CHECK_MS));
    }
  }

  private async check(waiters: Waiter[]): Promise<void> {
    const reader = this.database.reader('call');
    const located = await locateJobs(
      reader,
      distinctBy(waiters, ({ id }) => id),
    );
    const finishedIds = located.filter(({ state }) => isFinished(state)).map(({ id }) => id);
    const finished = new Map(
      (finishedIds.length > 0 ? await readJobs(reader, finishedIds, ['result']) : []).map((job) => [
        Number(job.id),
        job,
      ]),
    );
    const unfinished = new Set(located.filter(({ state }) => !isFinished(state)).map(({ id }) => id));
    const now = performance.now();
    for (const waiter of waiters) {
      const job = finished.get(waiter.id);
      // The longer a job has taken, the less a late answer matters.
      waiter.checkAt = now + Math.min((now - waiter.since) / 5, MAX_CHECK_MS);
      if (job ? isFinished(job.state) : !unfinished.has(waiter.id)) waiter.resolve(job);
    }
  }
}
