import { isFinished } from '../jobs/job-record.js';
import { chunksByWeight, distinctBy, groupBy } from '../support/collections.js';
import { type Stored, writeJobs } from './enqueue-store.js';
import { ends, idsOf, type Move } from './move.js';
import type { Effects } from './placement.js';
import type { Reader, Session } from './session.js';
import { allOf, among, FOR_UPDATE, NOW, raw, type Sql, sql, table } from './sql.js';
import type { NewJob } from './stored-job.js';

// An open batch has a row for each member that has not completed, so settling members never contend for a counter.
// When it finishes, the counts move into the batch's own row and the members' rows go.

const [batches, members] = [table('batches'), table('batch_members')];

export type Callbacks = Partial<Record<'onSuccess' | 'onFailure' | 'onFinish', NewJob>>;

export interface BatchRecord {
  id: string;
  state: 'running' | 'completed' | 'failed';
  total: number;
  pending: number;
  completed: number;
  failed: number;
  cancelled: number;
  createdAt: Date;
  finishedAt: Date | null;
}

export async function writeBatch(
  session: Session,
  id: number,
  jobs: readonly NewJob[],
  callbacks: Callbacks,
  effects: Effects,
): Promise<Stored[]> {
  const stored = await writeJobs(session, jobs, effects);
  const rows = stored
    .filter(({ duplicate }) => !duplicate)
    .map((job) => ({ job_id: job.id, batch_id: id, state: 'pending' }));
  for (const chunk of chunksByWeight(rows, 5000)) await session.insert('batch_members', chunk);
  await session.execute(
    sql`INSERT INTO ${batches} (id, created_at, total, callbacks) VALUES (${id}, ${NOW}, ${rows.length}, ${JSON.stringify(callbacks)})`,
  );
  if (rows.length === 0) effects.batches.add(id);
  return stored;
}

export async function recordMembers(session: Session, all: readonly Move[], effects: Effects): Promise<void> {
  // Removing a job that has already finished changes nothing for its batch.
  const moves = all.filter(
    (move) => move.job.policy.batch && (move.outcome.type === 'revived' || (ends(move) && !isFinished(move.from))),
  );
  for (const [type, group] of groupBy(moves, ({ outcome }) => outcome.type)) {
    const batchIds = distinctBy(group, ({ job }) => job.policy.batch);
    const which = sql`job_id ${among(idsOf(group))}`;
    // A batch must not finish, on counts that it has already read, while a member comes back.
    if (type === 'revived')
      await session.rows(sql`SELECT id FROM ${batches} WHERE id ${among(batchIds)} ORDER BY id ${FOR_UPDATE}`);
    else for (const id of batchIds) effects.batches.add(id);
    const state = type === 'revived' ? 'pending' : type === 'failed' ? 'failed' : 'cancelled';
    await session.execute(
      type === 'completed'
        ? sql`DELETE FROM ${members} WHERE ${which}`
        : sql`UPDATE ${members} SET state = ${state} WHERE ${which}`,
    );
  }
}

const isDone = sql`b.finished_at IS NULL AND
  (SELECT 1 FROM ${members} m WHERE m.batch_id = b.id AND m.state = 'pending' ORDER BY m.batch_id DESC, m.state DESC, m.job_id DESC LIMIT 1) IS NULL`;

export const batchesDueAt = sql`(SELECT 0 FROM ${batches} b WHERE ${isDone} LIMIT 1)`;

/** Open batches with no pending member: among `ids`, or else any. */
export async function findDoneBatches(reader: Reader, ids?: readonly number[]): Promise<number[]> {
  const rows = await reader.rows<{ id: number }>(
    sql`SELECT id FROM ${batches} b WHERE ${allOf(ids && sql`id ${among(ids)}`, isDone)} LIMIT ${ids?.length ?? 500}`,
  );
  return rows.map(({ id }) => id);
}

/** Finishes the batches that are done and enqueues their callbacks. The lock on a batch makes that happen once. */
export async function finishBatches(session: Session, ids: readonly number[], effects: Effects): Promise<void> {
  const locked = await session.rows<{ id: number; callbacks: string }>(
    sql`SELECT id, callbacks FROM ${batches} WHERE id ${among(ids)} AND finished_at IS NULL ORDER BY id ${FOR_UPDATE}`,
  );
  const callbacksOf = new Map(locked.map(({ id, callbacks }) => [id, JSON.parse(callbacks) as Callbacks]));
  const done = (await readBatches(session, { ids: [...callbacksOf.keys()], limit: ids.length })).filter(
    ({ pending }) => pending === 0,
  );
  for (const group of groupBy(done, ({ failed, cancelled }) => `${failed} ${cancelled}`).values()) {
    await session.execute(
      sql`UPDATE ${batches} SET finished_at = ${NOW}, failed = ${group[0]!.failed}, cancelled = ${group[0]!.cancelled}, callbacks = '{}'
        WHERE id ${among(group.map(({ id }) => Number(id)))}`,
    );
  }
  await session.execute(sql`DELETE FROM ${members} WHERE batch_id ${among(done.map(({ id }) => Number(id)))}`);
  const callbacks = done.flatMap(({ id, failed, cancelled }) => {
    const { onSuccess, onFailure, onFinish } = callbacksOf.get(Number(id))!;
    return [failed + cancelled === 0 ? onSuccess : onFailure, onFinish].filter((callback) => callback !== undefined);
  });
  await writeJobs(session, callbacks, effects);
}

interface BatchRow {
  id: number;
  created_at: number;
  finished_at: number | null;
  total: number;
  pending: number;
  failed: number;
  cancelled: number;
}

/** Newest first. */
export async function readBatches(
  reader: Reader,
  { ids, before, limit }: { ids?: readonly number[]; before?: number; limit: number },
): Promise<BatchRecord[]> {
  const count = (state: string): Sql =>
    sql`(SELECT COUNT(*) FROM ${members} m WHERE m.batch_id = b.id AND m.state = '${raw(state)}')`;
  const rows = await reader.rows<BatchRow>(
    sql`SELECT id, created_at, finished_at, total, ${count('pending')} AS pending,
        failed + ${count('failed')} AS failed, cancelled + ${count('cancelled')} AS cancelled
      FROM ${batches} b WHERE ${allOf(ids && sql`id ${among(ids)}`, before !== undefined && sql`id < ${before}`)} ORDER BY id DESC LIMIT ${limit}`,
  );
  return rows.map(({ id, created_at, finished_at, total, pending, failed, cancelled }) => ({
    id: String(id),
    state: finished_at === null ? 'running' : failed + cancelled === 0 ? 'completed' : 'failed',
    total,
    pending,
    completed: total - pending - failed - cancelled,
    failed,
    cancelled,
    createdAt: new Date(created_at),
    finishedAt: finished_at === null ? null : new Date(finished_at),
  }));
}
