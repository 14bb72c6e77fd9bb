import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import type { JobFilter, JobRecord } from '../jobs/job-record.js';
import { Workers } from '../module/workers.js';
import { FollowUp } from '../queue/follow-up.js';
import { SolidQueue } from '../solid-queue.service.js';
import { Database } from '../storage/database.js';
import { eraseEverything } from '../storage/erase.js';
import { Drain, type DrainOptions, type DrainResult } from './drain.js';

const WAITING: readonly string[] = ['scheduled', 'blocked', 'ready'];

/** Looks at the jobs that a test has added, and runs them. */
@Injectable()
export class SolidQueueTester implements OnModuleDestroy {
  private draining?: { drain: Drain; result: Promise<DrainResult> };

  /** @internal */
  constructor(
    private readonly solidQueue: SolidQueue,
    private readonly workers: Workers,
    private readonly database: Database,
    private readonly followUp: FollowUp,
  ) {}

  /** The jobs that wait to run, or else those in the filter's `state`, oldest first. */
  async enqueued<Data = unknown>(filter: JobFilter = {}): Promise<JobRecord<Data>[]> {
    await this.followUp.idle();
    const jobs: JobRecord[] = [];
    let cursor: string | null = null;
    do {
      const page = await this.solidQueue.list(filter, { limit: 1000, cursor });
      jobs.push(...page.jobs.filter(({ state }) => filter.state !== undefined || WAITING.includes(state)));
      ({ cursor } = page);
    } while (cursor);
    return (jobs as JobRecord<Data>[]).sort((a, b) => Number(a.id) - Number(b.id));
  }

  /** Runs jobs, and those that they add, until none can start. Then throws the first failure that no retry made good. */
  async drain(options: DrainOptions = {}): Promise<DrainResult> {
    this.assertIdle('drain');
    const { solidQueue, workers, database, followUp } = this;
    const drain = new Drain({ solidQueue, workers, database, followUp }, options);
    this.draining = { drain, result: drain.run() };
    return this.draining.result.finally(() => (this.draining = undefined));
  }

  /** Deletes every job, with its keys and rate windows, and every batch, pause and schedule. */
  async clear(): Promise<void> {
    this.assertIdle('clear');
    await this.followUp.idle();
    await eraseEverything(this.database);
  }

  async onModuleDestroy(): Promise<void> {
    this.draining?.drain.giveUp('the app was closed. Await it first.');
    // Its caller gets the error.
    await this.draining?.result.catch(() => undefined);
  }

  private assertIdle(call: string): void {
    if (this.draining) throw new Error(`${call}() was called while a drain() was under way. Await that first.`);
    if (this.workers.state !== 'stopped')
      throw new Error(`${call}() was called while the app's workers were running. Call SolidQueue.stop() first.`);
  }
}
