import type { Database } from './database.js';
import { sql, type Table, table } from './sql.js';

/** A record, so that a new table does not compile until it is listed here. */
const ERASED: Record<Table, boolean> = {
  meta: false,
  processes: false,
  stripes: false,
  jobs: true,
  details: true,
  scheduled: true,
  intake: true,
  blocked: true,
  ready: true,
  claims: true,
  finished: true,
  limits: true,
  slots: true,
  unique_keys: true,
  batches: true,
  batch_members: true,
  recurring: true,
  pauses: true,
  throughput: true,
};

/** Deletes everything that users have stored, with no callback or event. Nothing may be running. */
export function eraseEverything(database: Database): Promise<void> {
  return database.transaction('call', async (session) => {
    for (const [name, erased] of Object.entries(ERASED))
      if (erased) await session.execute(sql`DELETE FROM ${table(name as Table)}`);
  });
}
