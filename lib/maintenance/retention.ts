import type { RetentionSettings } from '../config/settings.js';
import type { FinishedState } from '../jobs/job-record.js';
import type { FollowUp } from '../queue/follow-up.js';
import type { Database } from '../storage/database.js';
import { locateJobs } from '../storage/job-store.js';
import type { MoveStore } from '../storage/move-store.js';
import {
  oldestBatchFinishedAt,
  oldestFinishedAt,
  PRUNE_BATCH,
  pruneBatches,
  pruneFinished,
  queuesWithExpired,
  readExpired,
} from '../storage/retention-store.js';
import { type Sql, sql } from '../storage/sql.js';
import type { Duty } from './chore.js';

/** Long enough for `getBatch` to report the end of a batch, even where no history is kept. */
const MIN_BATCH_RETENTION_MS = 3_600_000;
const BATCHES_PER_TURN = 10;

/** Pruning starts a little late, so that it deletes batches of rows rather than each row as it expires. */
const dueAfter = (oldest: Sql, keptMs: number): Sql =>
  sql`(${oldest} + ${Math.ceil(keptMs + Math.min(keptMs / 10, 60_000))})`;

/** One duty for each kind of history that is not kept for good. */
export function retentionDuties(
  retention: RetentionSettings,
  database: Database,
  moves: MoveStore,
  followUp: FollowUp,
): Duty[] {
  // A failed job may still hold an ordered key, so it leaves the way that `remove` takes it.
  const removeFailed = async (queue: string): Promise<number> => {
    const reader = database.reader('worker');
    const jobs = await locateJobs(reader, await readExpired(reader, queue, 'failed', retention.failed));
    const { refused, effects } = await moves.move(
      'worker',
      jobs.map((job) => ({ job, from: 'failed', outcome: { type: 'removed' } })),
    );
    followUp.after(effects);
    return jobs.length - refused.size;
  };

  const pruning = (state: FinishedState): Duty => ({
    name: `Pruning ${state} jobs`,
    dueAt: () => dueAfter(oldestFinishedAt(state), retention[state]),
    run: async () => {
      let pruned = 0;
      for (const queue of await queuesWithExpired(database.reader('worker'), state, retention[state])) {
        // Several batches a turn, or a busy worker's history would outgrow the pruning.
        for (let batch = 0, count = PRUNE_BATCH; batch < BATCHES_PER_TURN && count === PRUNE_BATCH; batch++) {
          count = await (state === 'failed'
            ? removeFailed(queue)
            : pruneFinished(database, queue, state, retention[state]));
          pruned += count;
        }
      }
      return pruned > 0;
    },
  });

  const batchesKeptMs = Math.max(retention.completed, MIN_BATCH_RETENTION_MS);
  const pruningBatches: Duty = {
    name: 'Pruning batches',
    dueAt: () => dueAfter(oldestBatchFinishedAt, batchesKeptMs),
    run: async () => (await pruneBatches(database, batchesKeptMs)) > 0,
  };

  const states = (['completed', 'failed', 'cancelled'] as const).filter((state) => retention[state] < Infinity);
  return [...states.map(pruning), ...(batchesKeptMs < Infinity ? [pruningBatches] : [])];
}
