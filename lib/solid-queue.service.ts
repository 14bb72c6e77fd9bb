import { Injectable } from '@nestjs/common';
import { Insights } from './admin/insights.js';
import { type BulkOptions, JobAdmin, type JobPage, type ListOptions } from './admin/job-admin.js';
import { JobWaiter, type WaitOptions } from './admin/job-waiter.js';
import { readStats, type SolidQueueStats, type StatsOptions } from './admin/stats.js';
import type { Batch } from './batches/batch.js';
import { Batches, type BatchOptions } from './batches/batches.js';
import type { RecurringTask } from './config/recurring-task.js';
import { SolidQueueEvents } from './jobs/events.js';
import { type InputOf, isJobDefinition, type JobDefinition } from './jobs/job-definition.js';
import type { AddOptions, TransactionOptions } from './jobs/job-options.js';
import type { AddResult, JobFilter, JobRecord } from './jobs/job-record.js';
import { checkQueueName } from './jobs/validation.js';
import { Workers } from './module/workers.js';
import { Enqueuer } from './queue/enqueuer.js';
import { Queue } from './queue/queue.js';
import { type RecurringInfo, RecurringTasks } from './recurring/recurring-tasks.js';
import type { BatchRecord } from './storage/batch-store.js';
import { Database } from './storage/database.js';
import { WakeUpSelector } from './wake-up/wake-up-selector.js';

/** The whole queue: any queue by name, jobs by id or filter, schedules, batches and this process's workers. */
@Injectable()
export class SolidQueue {
  /** This process's job and lifecycle events. */
  readonly events: SolidQueueEvents;
  /** Throughput, failures by error, unhandled jobs, what each process is running, and the list of batches. */
  readonly insights: Insights;

  /** @internal */
  constructor(
    events: SolidQueueEvents,
    private readonly database: Database,
    private readonly enqueuer: Enqueuer,
    private readonly wakeUp: WakeUpSelector,
    private readonly admin: JobAdmin,
    private readonly waiter: JobWaiter,
    private readonly batches: Batches,
    private readonly recurring: RecurringTasks,
    private readonly workers: Workers,
  ) {
    this.events = events;
    this.insights = new Insights(database);
  }

  queue(name: string): Queue {
    return new Queue(checkQueueName(name), this.database, this.enqueuer, this.wakeUp);
  }

  async add<Definition extends JobDefinition>(
    definition: Definition,
    data: InputOf<Definition>,
    options?: AddOptions,
  ): Promise<AddResult> {
    if (!isJobDefinition(definition))
      throw new TypeError(
        'SolidQueue.add takes a definition from defineJob. For a name, use queue(queue).add(name, data).',
      );
    return this.queue(definition.queue).add(definition, data, options);
  }

  getJob<Data = unknown, Result = unknown>(id: string): Promise<JobRecord<Data, Result> | null> {
    return this.admin.get(id) as Promise<JobRecord<Data, Result> | null>;
  }

  /** With a waiting `state`, in the order that the jobs will run; otherwise newest first. */
  list(filter: JobFilter = {}, options: ListOptions = {}): Promise<JobPage> {
    return this.admin.list(filter, options);
  }

  /** Runs a failed or cancelled job again, with all its attempts. False if it is in another state, or gone. */
  retry(id: string): Promise<boolean> {
    return this.admin.applyToOne('retry', id);
  }

  /** Cancels an unfinished job, and aborts its signal if it is running anywhere. */
  cancel(id: string): Promise<boolean> {
    return this.admin.applyToOne('cancel', id);
  }

  /** Deletes a job in any state, and aborts its signal if it is running anywhere. */
  remove(id: string): Promise<boolean> {
    return this.admin.applyToOne('remove', id);
  }

  /** Ends a scheduled job's delay. */
  runNow(id: string): Promise<boolean> {
    return this.admin.applyToOne('runNow', id);
  }

  retryAll(filter: JobFilter = {}, options?: BulkOptions): Promise<number> {
    return this.admin.applyToAll('retry', filter, options);
  }

  cancelAll(filter: JobFilter, options?: BulkOptions): Promise<number> {
    return this.admin.applyToAll('cancel', filter, options);
  }

  removeAll(filter: JobFilter & Required<Pick<JobFilter, 'state'>>, options?: BulkOptions): Promise<number> {
    return this.admin.applyToAll('remove', filter, options);
  }

  runAllNow(filter: JobFilter, options?: BulkOptions): Promise<number> {
    return this.admin.applyToAll('runNow', filter, options);
  }

  /** Resolves with the job's result, whichever process runs it. Rejects if it fails, is cancelled or is gone. */
  waitFor<Result = unknown>(id: string, options: WaitOptions = {}): Promise<Result> {
    return this.waiter.waitFor(id, options) as Promise<Result>;
  }

  async upsertRecurring(key: string, task: RecurringTask, options?: TransactionOptions): Promise<void> {
    await this.recurring.upsert(key, task, options);
    this.workers.noteNewSchedule();
  }

  removeRecurring(key: string, options?: TransactionOptions): Promise<boolean> {
    return this.recurring.remove(key, options);
  }

  listRecurring(): Promise<RecurringInfo[]> {
    return this.recurring.list();
  }

  /** Adds a recurring task's job now, outside its schedule. */
  runRecurringNow(key: string): Promise<{ id: string }> {
    return this.recurring.runNow(key);
  }

  /** Stores the batch and everything that `fill` adds to it, or nothing. */
  batch(options: BatchOptions, fill: (batch: Batch) => unknown): Promise<{ id: string }> {
    return this.batches.create(options, fill);
  }

  getBatch(id: string): Promise<BatchRecord | null> {
    return this.batches.get(id);
  }

  stats(options: StatsOptions = {}): Promise<SolidQueueStats> {
    return readStats(this.database.reader('call'), this.workers.stats(), options);
  }

  /** Starts this process's workers, where `autoStart` is off or after `stop`. */
  start(): Promise<void> {
    return this.workers.start();
  }

  /** Stops claiming and waits for running jobs, up to `shutdownTimeout`. Enqueueing goes on working. */
  stop(): Promise<void> {
    return this.workers.stop();
  }
}
