import type { Database } from './database.js';
import { sql, table } from './sql.js';

export const MINUTE = 60_000;
const KEPT_MS = 24 * 60 * MINUTE;

/** What one process did for one queue in one minute. `wait_ms` is summed over the started jobs. */
export type Tally = { started: number; completed: number; failed: number; wait_ms: number };

/** Writes a minute's running totals. They outlive the jobs, so charts need no scan of the history. */
export function storeThroughput(
  database: Database,
  processId: string,
  minute: number,
  tallies: ReadonlyMap<string, Tally>,
): Promise<void> {
  const rows = [...tallies].map(([queue, tally]) => ({ minute_at: minute, process_id: processId, queue, ...tally }));
  return database.transaction('worker', (session) =>
    session.upsert('throughput', ['minute_at', 'process_id', 'queue'], rows),
  );
}

export async function pruneThroughput(database: Database, minute: number): Promise<void> {
  await database.query('worker', sql`DELETE FROM ${table('throughput')} WHERE minute_at < ${minute - KEPT_MS}`);
}
