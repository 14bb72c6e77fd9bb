import type { FinishedState } from '../jobs/job-record.js';
import type { Database } from './database.js';
import { deleteJobs } from './move-store.js';
import type { Reader } from './session.js';
import { among, NOW, queuesIn, SKIP_LOCKED, type Sql, sql, table } from './sql.js';

const [finished, batches] = [table('finished'), table('batches')];
export const PRUNE_BATCH = 2000;

const oldestOf = (state: FinishedState): Sql =>
  sql`(SELECT finished_at FROM ${finished} f WHERE f.queue = q.queue AND f.state = ${state} ORDER BY f.queue, f.state, finished_at LIMIT 1)`;

export const oldestFinishedAt = (state: FinishedState): Sql =>
  sql`(SELECT MIN(${oldestOf(state)}) FROM (${queuesIn('finished')}) q)`;
export const oldestBatchFinishedAt = sql`(SELECT finished_at FROM ${batches} WHERE finished_at IS NOT NULL ORDER BY finished_at LIMIT 1)`;

export async function queuesWithExpired(reader: Reader, state: FinishedState, keptMs: number): Promise<string[]> {
  const rows = await reader.rows<{ queue: string }>(
    sql`SELECT queue FROM (${queuesIn('finished')}) q WHERE ${oldestOf(state)} <= ${NOW} - ${keptMs}`,
  );
  return rows.map(({ queue }) => queue);
}

export async function readExpired(
  reader: Reader,
  queue: string,
  state: FinishedState,
  keptMs: number,
  lock: Sql = sql``,
): Promise<number[]> {
  const rows = await reader.rows<{ id: number }>(
    sql`SELECT id FROM ${finished} WHERE queue = ${queue} AND state = ${state} AND finished_at <= ${NOW} - ${keptMs}
      ORDER BY finished_at LIMIT ${PRUNE_BATCH} ${lock}`,
  );
  return rows.map(({ id }) => id);
}

/** Deletes one small batch of history, passing over rows that another process is deleting. Returns how many. */
export function pruneFinished(
  database: Database,
  queue: string,
  state: FinishedState,
  keptMs: number,
): Promise<number> {
  return database.transaction('worker', async (session) => {
    const ids = await readExpired(session, queue, state, keptMs, SKIP_LOCKED);
    await session.execute(sql`DELETE FROM ${finished} WHERE id ${among(ids)}`);
    await deleteJobs(session, ids);
    return ids.length;
  });
}

export function pruneBatches(database: Database, keptMs: number): Promise<number> {
  return database.transaction('worker', async (session) => {
    const rows = await session.rows<{ id: number }>(
      sql`SELECT id FROM ${batches} WHERE finished_at <= ${NOW} - ${keptMs} ORDER BY finished_at LIMIT ${PRUNE_BATCH} ${SKIP_LOCKED}`,
    );
    return session.execute(sql`DELETE FROM ${batches} WHERE id ${among(rows.map(({ id }) => id))}`);
  });
}
