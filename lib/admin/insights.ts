import { z } from 'zod';
import { parseId } from '../jobs/job-record.js';
import { queueNameSchema, validate } from '../jobs/validation.js';
import { type BatchRecord, readBatches } from '../storage/batch-store.js';
import { readClaims } from '../storage/claim-store.js';
import type { Database } from '../storage/database.js';
import {
  countOverdue,
  countReady,
  groupFailures,
  readFailingQueues,
  readMinuteBeyond,
  readMinutes,
  readOverdueQueues,
  readReadyNames,
} from '../storage/insight-store.js';
import { locateJobs } from '../storage/job-store.js';
import type { Reader } from '../storage/session.js';
import { MINUTE } from '../storage/throughput-store.js';
import { distinctBy, groupBy } from '../support/collections.js';
import { type ProcessStats, readProcessStats } from './stats.js';

export interface UnhandledJobs {
  queue: string;
  name: string;
  count: number;
  /** Whether counting stopped early, so that there may be more. */
  capped: boolean;
}

export interface FailureGroup {
  queue: string;
  /** The first line of the jobs' last error. */
  error: string;
  count: number;
  /** Whether the queue has older failures, which were not read. */
  capped: boolean;
  firstAt: Date;
  lastAt: Date;
  newestJobId: string;
}

export interface Failures {
  /** Most frequent first. */
  groups: FailureGroup[];
  /** How many queues with only older failures were left out, beyond the 100 that were read. */
  omittedQueues: number;
}

export interface ThroughputPoint {
  /** The start of the minute. */
  at: Date;
  started: number;
  completed: number;
  /** Attempts, whether or not another follows. */
  failed: number;
  /** Null if no job started. */
  meanWaitMs: number | null;
}

export interface ProcessActivity extends ProcessStats {
  /** How many jobs it has claimed. */
  running: number;
  /** The twenty that it has held longest. */
  jobs: { id: string; queue: string; name: string; claimedAt: Date }[];
}

export interface BatchPage {
  batches: BatchRecord[];
  /** Null on the last page. */
  cursor: string | null;
}

const MAX_FAILING_QUEUES = 100;
const MAX_THROUGHPUT_ROWS = 100_000;
const JOBS_SHOWN_A_PROCESS = 20;

const failuresSchema = z.strictObject({ queue: queueNameSchema.optional() });
const unhandledSchema = failuresSchema.extend({ limit: z.int().min(1).max(1000).default(1000) });
const throughputSchema = failuresSchema.extend({ minutes: z.int().min(1).max(1440).default(60) });
const batchesSchema = z.strictObject({ limit: z.int().min(1).max(1000).default(50), cursor: z.string().nullish() });

/** Shares out a budget of rows to read. */
const shareOf = (budget: number, takers: number): number =>
  Math.max(10, Math.min(10_000, Math.floor(budget / Math.max(1, takers))));

const total = (rows: readonly { amount: number }[]): number => rows.reduce((sum, { amount }) => sum + amount, 0);

/** Answers an operator's questions, in a time that does not grow with the number of jobs. */
export class Insights {
  private readonly reader: Reader;

  /** @internal */
  constructor(database: Database) {
    this.reader = database.reader('call');
  }

  /** Jobs that are due but that no live process has a handler for, most first. Stops at `limit` names (default 1,000). */
  async unhandled(options: { queue?: string; limit?: number } = {}): Promise<UnhandledJobs[]> {
    const { queue: only, limit } = validate(unhandledSchema, options, 'options of unhandled');
    const handles = (await readProcessStats(this.reader)).flatMap(({ alive, handles }) => (alive ? handles : []));
    // No name has a line break in it.
    const keyOf = ({ queue, name }: { queue: string; name: string }): string => `${queue}\n${name}`;
    const handled = new Set(handles.flatMap(({ queue, names }) => (names ?? []).map((name) => keyOf({ queue, name }))));
    const served = distinctBy(handles, ({ queue }) => queue);
    const fullyServed = distinctBy(handles, ({ queue, names }) => (names ? null : queue));

    // Only a queue's own workers make its scheduled jobs ready.
    const [readyNames, overdueQueues] = await Promise.all([
      readReadyNames(this.reader, { only, except: fullyServed }, handled.size + limit),
      readOverdueQueues(this.reader, { only, except: served }),
    ]);
    const names = readyNames.filter((name) => !handled.has(keyOf(name))).slice(0, limit);
    const cap = shareOf(50_000, names.length + overdueQueues.length);
    const [ready, overdue] = await Promise.all([
      countReady(this.reader, names, cap),
      countOverdue(this.reader, overdueQueues.slice(0, limit), cap + 1),
    ]);
    const overdueByQueue = groupBy(overdue, ({ queue }) => queue);
    return [...groupBy([...ready, ...overdue], keyOf).values()]
      .map((rows) => {
        const { queue, name } = rows[0]!;
        const capped = total(rows) > cap || total(overdueByQueue.get(queue) ?? []) > cap;
        return { queue, name, count: Math.min(total(rows), cap), capped };
      })
      .sort((a, b) => b.count - a.count || keyOf(a).localeCompare(keyOf(b)))
      .slice(0, limit);
  }

  /** Each queue's latest failed jobs, grouped by error. */
  async failures(filter: { queue?: string } = {}): Promise<Failures> {
    const { queue } = validate(failuresSchema, filter, 'filter of failures');
    const failing = queue === undefined ? await readFailingQueues(this.reader) : [queue];
    const queues = failing.slice(0, MAX_FAILING_QUEUES);
    const limit = shareOf(10_000, queues.length);
    const rows = await groupFailures(this.reader, queues, limit);
    const groups = [...groupBy(rows, (row) => row.queue).values()]
      .flatMap((ofQueue) => {
        const capped = total(ofQueue) === limit;
        return ofQueue.map((row) => ({
          queue: row.queue,
          error: row.error ?? '',
          count: row.amount,
          capped,
          firstAt: new Date(row.first_at),
          lastAt: new Date(row.last_at),
          newestJobId: String(row.newest_id),
        }));
      })
      .sort((a, b) => b.count - a.count || b.lastAt.getTime() - a.lastAt.getTime());
    return { groups, omittedQueues: failing.length - queues.length };
  }

  /**
   * A point for each of the last `minutes` (default 60, at most 1,440), the current one last.
   * Where very many queues and processes were busy, the series starts later than asked.
   */
  async throughput(options: { queue?: string; minutes?: number } = {}): Promise<ThroughputPoint[]> {
    const { queue, minutes } = validate(throughputSchema, options, 'options of throughput');
    const last = Math.floor(Date.now() / MINUTE) * MINUTE;
    const wanted = last - (minutes - 1) * MINUTE;
    const beyond = await readMinuteBeyond(this.reader, wanted, MAX_THROUGHPUT_ROWS);
    const first = beyond === null ? wanted : Math.min(last, beyond + MINUTE);
    const rows = new Map((await readMinutes(this.reader, first, queue)).map((row) => [row.minute_at, row]));
    return Array.from({ length: (last - first) / MINUTE + 1 }, (_, index) => {
      const at = first + index * MINUTE;
      const { started = 0, completed = 0, failed = 0, wait_ms = 0 } = rows.get(at) ?? {};
      return { at: new Date(at), started, completed, failed, meanWaitMs: started > 0 ? wait_ms / started : null };
    });
  }

  /** Every process, with the jobs that it is running. */
  async processes(): Promise<ProcessActivity[]> {
    const [processes, claims] = await Promise.all([readProcessStats(this.reader), readClaims(this.reader)]);
    const held = groupBy(
      claims.sort((a, b) => a.claimedAt - b.claimedAt).flatMap(({ ids, ...claim }) => ids.map((id) => ({ id, claim }))),
      ({ claim }) => claim.processId,
    );
    const shownOf = (processId: string): { id: number; claim: { claimedAt: number } }[] =>
      held.get(processId)?.slice(0, JOBS_SHOWN_A_PROCESS) ?? [];
    const ids = processes.flatMap((process) => shownOf(process.id).map(({ id }) => id));
    const located = new Map((await locateJobs(this.reader, ids)).map((job) => [job.id, job]));
    return processes.map((process) => ({
      ...process,
      running: held.get(process.id)?.length ?? 0,
      jobs: shownOf(process.id).flatMap(({ id, claim }) => {
        const job = located.get(id);
        return job ? { id: String(id), queue: job.queue, name: job.name, claimedAt: new Date(claim.claimedAt) } : [];
      }),
    }));
  }

  /** Newest first. */
  async batches(options: { limit?: number; cursor?: string | null } = {}): Promise<BatchPage> {
    const { limit, cursor } = validate(batchesSchema, options, 'options of batches');
    const found = await readBatches(this.reader, { before: cursor ? parseId(cursor) : undefined, limit: limit + 1 });
    return { batches: found.slice(0, limit), cursor: found.length > limit ? found[limit - 1]!.id : null };
  }
}
