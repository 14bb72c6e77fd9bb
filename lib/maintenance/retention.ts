import type { RetentionSettings } from '../config/settings.js';
import type { FinishedState } from '../jobs/job-record.js';
import type { FollowUp } from '../queue/follow-up.js';
import type { Database } from '../storage/database.js';
import { locateJobs } from '../storage/job-store.js';
import type { MoveStore } from '../storage/move-store.js';
import {
  type FinishedRow,
  oldestBatchFinishedAt,
  oldestFinishedAt,
  PRUNE_BATCH,
  pruneBatches,
  pruneFinished,
  queuesWithHistory,
  readOldest,
  type Span,
} from '../storage/retention-store.js';
import { databaseTime } from '../storage/session.js';
import { type Sql, sql } from '../storage/sql.js';
import type { Duty } from './chore.js';

/** Long enough for `getBatch` to report the end of a batch, even where no history is kept. */
const MIN_BATCH_RETENTION_MS = 3_600_000;
const BATCHES_PER_TURN = 10;
const REWIND_EVERY_MS = 5000;

/** Pruning starts a little late, so that it deletes batches of rows rather than each row as it expires. */
const dueAfter = (oldest: Sql, keptMs: number): Sql =>
  sql`(${oldest} + ${Math.ceil(keptMs + Math.min(keptMs / 10, 60_000))})`;

/**
 * Prunes one state's history. Under an old snapshot deleted rows stay in the index, so it goes on from where it got to,
 * and only now and then looks behind for what was locked or committed late.
 */
class Pruning implements Duty {
  readonly name: string;
  private reached = 0;
  private rewindAt = 0;

  /** `remove` takes one batch of a queue's oldest jobs, and returns those that are gone. */
  constructor(
    private readonly database: Database,
    private readonly state: FinishedState,
    private readonly keptMs: number,
    private readonly remove: (queue: string, span: Span) => Promise<FinishedRow[]>,
  ) {
    this.name = `Pruning ${state} jobs`;
  }

  dueAt(): Sql {
    return dueAfter(oldestFinishedAt(this.state, this.start()), this.keptMs);
  }

  async run(): Promise<boolean> {
    const reader = this.database.reader('worker');
    const until = (await databaseTime(reader)) - Math.ceil(this.keptMs);
    const span = { state: this.state, from: this.start(), until };
    if (span.from === 0) this.rewindAt = performance.now() + REWIND_EVERY_MS;
    let [reached, pruned] = [until, 0];
    for (const queue of await queuesWithHistory(reader, span)) {
      let { from } = span;
      // Several batches a turn, or a busy worker's history would outgrow the pruning.
      for (let batch = 0, more = true; batch < BATCHES_PER_TURN && more; batch++) {
        const rows = await this.remove(queue, { ...span, from });
        more = rows.length === PRUNE_BATCH;
        from = more ? rows.at(-1)!.finished_at : until;
        pruned += rows.length;
      }
      reached = Math.min(reached, from);
    }
    this.reached = reached;
    return pruned > 0;
  }

  private start(): number {
    return performance.now() < this.rewindAt ? this.reached : 0;
  }
}

/** One duty for each kind of history that is not kept for good. */
export function retentionDuties(
  retention: RetentionSettings,
  database: Database,
  moves: MoveStore,
  followUp: FollowUp,
): Duty[] {
  // A failed job may still hold an ordered key, so it leaves the way that `remove` takes it.
  const removeFailed = async (queue: string, span: Span): Promise<FinishedRow[]> => {
    const reader = database.reader('worker');
    const rows = await readOldest(reader, queue, span);
    const jobs = await locateJobs(
      reader,
      rows.map(({ id }) => id),
    );
    const { refused, effects } = await moves.move(
      'worker',
      jobs.map((job) => ({ job, from: 'failed', finishedBy: span.until, outcome: { type: 'removed' } })),
    );
    followUp.after(effects);
    const kept = new Set([...refused.keys()].map(({ job }) => job.id));
    return rows.filter(({ id }) => !kept.has(id));
  };
  const prune = (queue: string, span: Span): Promise<FinishedRow[]> => pruneFinished(database, queue, span);
  const duties: Duty[] = (['completed', 'failed', 'cancelled'] as const)
    .filter((state) => retention[state] < Infinity)
    .map((state) => new Pruning(database, state, retention[state], state === 'failed' ? removeFailed : prune));

  const batchesKeptMs = Math.max(retention.completed, MIN_BATCH_RETENTION_MS);
  if (batchesKeptMs < Infinity) {
    duties.push({
      name: 'Pruning batches',
      dueAt: () => dueAfter(oldestBatchFinishedAt, batchesKeptMs),
      run: async () => (await pruneBatches(database, batchesKeptMs)) > 0,
    });
  }
  return duties;
}
