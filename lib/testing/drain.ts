import { z } from 'zod';
import { type Duration, durationSchema } from '../jobs/duration.js';
import type { JobEvent } from '../jobs/events.js';
import { validate } from '../jobs/validation.js';
import { rateWindowDuty, sweepDuties } from '../maintenance/sweeps.js';
import type { Workers } from '../module/workers.js';
import type { FollowUp } from '../queue/follow-up.js';
import type { SolidQueue } from '../solid-queue.service.js';
import type { Database } from '../storage/database.js';
import { MAX_TIMER_MS } from '../support/bell.js';
import type { WorkerProcess } from '../worker/worker-process.js';

export interface DrainOptions {
  /** Also ends every delay, back-off and snooze. Default: false. */
  includeScheduled?: boolean;
  /** Gives up after this many runs. Default: 1,000 more than the jobs that wait at the start. */
  maxRuns?: number;
  /** Gives up after this long. Default: 30 s. */
  timeout?: Duration;
}

export interface DrainResult {
  /** How many jobs completed. */
  completed: number;
}

interface DrainServices {
  solidQueue: SolidQueue;
  workers: Workers;
  database: Database;
  followUp: FollowUp;
}

const optionsSchema = z.strictObject({
  includeScheduled: z.boolean().default(false),
  maxRuns: z.int().min(1).optional(),
  timeout: durationSchema.default(30_000),
});

const EXTRA_RUNS = 1000;
/** How many times delays are ended, each time after everything else has run. */
const MAX_LEAPS = 100;
/** How long a drain that gives up waits for running handlers before it aborts them. */
const SHUTDOWN_MS = 100;

/** One call of `drain`. It starts real workers, and stops them once they find nothing. */
export class Drain {
  private readonly options: z.output<typeof optionsSchema>;
  /** By job id, the error of each job whose latest run failed. */
  private readonly failures = new Map<string, unknown>();
  private readonly givenUp = new AbortController();
  private completed = 0;

  constructor(
    private readonly services: DrainServices,
    options: DrainOptions,
  ) {
    this.options = validate(optionsSchema, options, 'options of drain');
  }

  async run(): Promise<DrainResult> {
    const { timeout } = this.options;
    const { signal } = this.givenUp;
    const abandoned = new Promise((resolve) => signal.addEventListener('abort', resolve));
    const stopListening = this.listen(this.options.maxRuns ?? (await this.countWaiting()) + EXTRA_RUNS);
    const timer = setTimeout(
      () =>
        this.giveUp(`it took longer than ${timeout} ms. Look for a handler that never returns, or raise \`timeout\`.`),
      Math.min(timeout, MAX_TIMER_MS),
    );
    let process: WorkerProcess | undefined;
    try {
      process = await this.services.workers.startEveryProcessor(SHUTDOWN_MS);
      await Promise.race([this.runUntilDry(process), abandoned]);
    } finally {
      clearTimeout(timer);
      await process?.stop();
      stopListening();
    }
    if (this.failures.size > 0) throw this.failures.values().next().value;
    signal.throwIfAborted();
    return { completed: this.completed };
  }

  giveUp(because: string): void {
    this.givenUp.abort(new Error(`drain() gave up, because ${because}`));
  }

  private async runUntilDry(process: WorkerProcess): Promise<void> {
    const { signal } = this.givenUp;
    for (let leaps = 0; leaps <= MAX_LEAPS; leaps++) {
      // Twice, since a poll that finds nothing may still have sent due jobs on to their keys.
      for (let dryRounds = 0; dryRounds < 2 && !signal.aborted;)
        dryRounds = (await process.findsMore(() => this.followUp())) ? 0 : dryRounds + 1;
      if (signal.aborted || !this.options.includeScheduled) return;
      if ((await this.services.solidQueue.runAllNow({})) === 0) return;
    }
    this.giveUp(
      `jobs were still scheduled after their delays had been ended ${MAX_LEAPS} times. Look for a job that always snoozes, or adds itself.`,
    );
  }

  /** Does now what workers otherwise do in the background. */
  private async followUp(): Promise<void> {
    const { database, followUp } = this.services;
    await followUp.idle();
    for (const duty of [rateWindowDuty(database, followUp), ...sweepDuties(followUp)]) while (await duty.run());
    await followUp.idle();
  }

  private async countWaiting(): Promise<number> {
    const { queues } = await this.services.solidQueue.stats();
    return queues.reduce((sum, { counts }) => sum + counts.scheduled + counts.blocked + counts.ready, 0);
  }

  /** Returns how to stop listening. */
  private listen(maxRuns: number): () => void {
    const { events } = this.services.solidQueue;
    let runs = 0;
    const started = ({ job }: JobEvent): void => {
      if (++runs > maxRuns)
        this.giveUp(
          `more than ${maxRuns} jobs ran, the last of them "${job.name}" on queue "${job.queue}". Look for a job that adds itself, or raise \`maxRuns\`.`,
        );
    };
    const completed = ({ job }: JobEvent): void => {
      this.completed++;
      this.failures.delete(job.id);
    };
    const failed = ({ job, error }: JobEvent): void => void this.failures.set(job.id, error);
    const listeners = [
      ['started', started],
      ['completed', completed],
      ['retrying', failed],
      ['failed', failed],
    ] as const;
    for (const [name, listener] of listeners) events.on(name, listener);
    return () => listeners.forEach(([name, listener]) => events.off(name, listener));
  }
}
