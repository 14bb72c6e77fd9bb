import { timings } from '../../lib/wake-up/timings.js';
import { onCleanup, type TestDatabase } from '../support/index.js';

/** Checks and retries ten times a second until the test ends. */
export function hurry(overrides: Partial<typeof timings> = {}) {
  setTimings({ checkEvery: 100, firstRetry: 100, longestRetry: 100, ...overrides });
}

export function setTimings(overrides: Partial<typeof timings>) {
  const before = { ...timings };
  Object.assign(timings, overrides);
  onCleanup(() => Object.assign(timings, before));
}

/** The backends of this database that have the given name. */
export async function sessions(database: TestDatabase, name = 'solid_queue_listener') {
  const sql = 'SELECT pid, query FROM pg_stat_activity WHERE datname = current_database() AND application_name = $1';
  return database.query<{ pid: number; query: string }>(sql, [name]);
}

export const never = () => new Promise<never>(() => {});
