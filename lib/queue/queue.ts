import { z } from 'zod';
import type { InputOf, JobDefinition } from '../jobs/job-definition.js';
import type { AddOptions, JobOptions, TransactionOptions } from '../jobs/job-options.js';
import type { JobPolicy } from '../jobs/job-policy.js';
import type { AddResult, JobCounts } from '../jobs/job-record.js';
import { InvalidOptionsError, validate } from '../jobs/validation.js';
import type { Database } from '../storage/database.js';
import { countJobs, isQueuePaused, noCounts, pauseQueue, resumeQueue } from '../storage/queue-store.js';
import type { NewJob } from '../storage/stored-job.js';
import type { WakeUpSelector } from '../wake-up/wake-up-selector.js';
import type { Enqueuer } from './enqueuer.js';

/** One job of an `addBulk`. */
export interface BulkJob<Name = string | JobDefinition> {
  name: Name;
  data: Name extends JobDefinition ? InputOf<Name> : unknown;
  options?: JobOptions;
}

/** Types each job's data by its own definition. */
export type BulkJobs<Names extends readonly (string | JobDefinition)[], Extra = unknown> = {
  readonly [Index in keyof Names]: BulkJob<Names[Index]> & Extra;
};

const transactionOptionsSchema = z.strictObject({ manager: z.unknown().optional() });

export class Queue {
  /** @internal */
  constructor(
    readonly name: string,
    private readonly database: Database,
    private readonly enqueuer: Enqueuer,
    private readonly wakeUp: WakeUpSelector,
  ) {}

  /** Resolves once the job is stored, or written into the caller's transaction. */
  add<Definition extends JobDefinition>(
    definition: Definition,
    data: InputOf<Definition>,
    options?: AddOptions,
  ): Promise<AddResult>;
  add(name: string, data?: unknown, options?: AddOptions): Promise<AddResult>;
  async add(job: string | JobDefinition, data?: unknown, options?: AddOptions): Promise<AddResult> {
    const prepared = this.enqueuer.prepare(this.name, job, data, withoutManager(options));
    return (await this.enqueuer.add([prepared instanceof Promise ? await prepared : prepared], options?.manager))[0]!;
  }

  /** Stores all of the jobs or none, and gives their results in order. */
  async addBulk<Names extends readonly (string | JobDefinition)[]>(
    jobs: BulkJobs<Names>,
    options: TransactionOptions = {},
  ): Promise<AddResult[]> {
    validate(transactionOptionsSchema, options, 'options of addBulk');
    return this.enqueuer.add(await prepareAll(this.enqueuer, jobs, () => this.name), options.manager);
  }

  /** Stops every process from claiming this queue's jobs. Running jobs finish. */
  pause(): Promise<void> {
    return pauseQueue(this.database, this.name);
  }

  async resume(): Promise<void> {
    await resumeQueue(this.database, this.name);
    this.wakeUp.signal([this.name]);
  }

  isPaused(): Promise<boolean> {
    return isQueuePaused(this.database.reader('call'), this.name);
  }

  /** Exact, so it takes time in proportion to the queue's jobs and history. */
  async counts(): Promise<JobCounts> {
    return (await countJobs(this.database.reader('call'), { queue: this.name })).get(this.name) ?? noCounts();
  }
}

function withoutManager(options: AddOptions | undefined): JobOptions | undefined {
  if (!options || !Object.hasOwn(options, 'manager')) return options;
  const { manager, ...rest } = options;
  return Object.keys(rest).length > 0 ? rest : undefined;
}

/** Prepares a list of jobs. An error says which one was at fault. */
export async function prepareAll<Entry extends BulkJob>(
  enqueuer: Enqueuer,
  entries: readonly Entry[],
  queueOf: (entry: Entry) => string,
  extra?: JobPolicy,
): Promise<NewJob[]> {
  if (!Array.isArray(entries)) throw new InvalidOptionsError('addBulk takes an array of { name, data, options? }.');
  const jobs: NewJob[] = [];
  try {
    for (const entry of entries as Entry[]) {
      const queue = queueOf(checkEntry(entry));
      if ('queue' in entry && entry.queue !== queue) throw new InvalidOptionsError(`its queue must be "${queue}".`);
      const job = enqueuer.prepare(queue, entry.name, entry.data, entry.options, extra);
      jobs.push(job instanceof Promise ? await job : job);
    }
  } catch (error) {
    if (error instanceof Error) error.message = `addBulk, job at index ${jobs.length}: ${error.message}`;
    throw error;
  }
  return jobs;
}

function checkEntry<Entry>(entry: Entry): Entry {
  if (typeof entry !== 'object' || entry === null) throw new InvalidOptionsError('expected { name, data, options? }.');
  for (const key in entry) {
    if (key !== 'name' && key !== 'data' && key !== 'options' && key !== 'queue') {
      throw new InvalidOptionsError(`unknown key "${key}". A job has name, data and options.`);
    }
  }
  return entry;
}
