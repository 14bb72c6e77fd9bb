import type { FinishedState } from '../jobs/job-record.js';
import type { Database } from './database.js';
import { deleteJobs } from './move-store.js';
import type { Reader } from './session.js';
import { among, NOW, queuesIn, SKIP_LOCKED, type Sql, sql, table } from './sql.js';

const [finished, batches] = [table('finished'), table('batches')];
export const PRUNE_BATCH = 2000;

/** The jobs that ended in a state between two times, both included. */
export interface Span {
  state: FinishedState;
  from: number;
  until: number;
}

export interface FinishedRow {
  id: number;
  finished_at: number;
}

const oldestOf = (state: FinishedState, from: number): Sql =>
  sql`(SELECT finished_at FROM ${finished} f WHERE f.queue = q.queue AND f.state = ${state} AND finished_at >= ${from}
    ORDER BY f.queue, f.state, finished_at LIMIT 1)`;

export const oldestFinishedAt = (state: FinishedState, from: number): Sql =>
  sql`(SELECT MIN(${oldestOf(state, from)}) FROM (${queuesIn('finished')}) q)`;
export const oldestBatchFinishedAt = sql`(SELECT finished_at FROM ${batches} WHERE finished_at IS NOT NULL ORDER BY finished_at LIMIT 1)`;

export async function queuesWithHistory(reader: Reader, { state, from, until }: Span): Promise<string[]> {
  const rows = await reader.rows<{ queue: string }>(
    sql`SELECT queue FROM (${queuesIn('finished')}) q WHERE ${oldestOf(state, from)} <= ${until}`,
  );
  return rows.map(({ queue }) => queue);
}

/** One batch of a queue's history, oldest first. */
export function readOldest(reader: Reader, queue: string, span: Span, lock: Sql = sql``): Promise<FinishedRow[]> {
  return reader.rows(
    sql`SELECT id, finished_at FROM ${finished}
      WHERE queue = ${queue} AND state = ${span.state} AND finished_at BETWEEN ${span.from} AND ${span.until}
      ORDER BY finished_at LIMIT ${PRUNE_BATCH} ${lock}`,
  );
}

/** Deletes one batch of history and returns it, passing over rows that another process is deleting. */
export function pruneFinished(database: Database, queue: string, span: Span): Promise<FinishedRow[]> {
  return database.transaction('worker', async (session) => {
    const rows = await readOldest(session, queue, span, SKIP_LOCKED);
    const ids = rows.map(({ id }) => id);
    await session.execute(sql`DELETE FROM ${finished} WHERE id ${among(ids)}`);
    await deleteJobs(session, ids);
    return rows;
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
