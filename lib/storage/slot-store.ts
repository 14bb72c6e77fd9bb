import { firstLimit } from '../jobs/job-policy.js';
import { distinctBy } from '../support/collections.js';
import type { Database } from './database.js';
import { admit, joinLines, KEYED_BATCH, lockKeys, readWaitingJobs } from './limit-store.js';
import { Effects } from './placement.js';
import { isOrphanedSlot } from './process-store.js';
import type { Session } from './session.js';
import { allOf, among, NOW, type Sql, sql, table } from './sql.js';
import type { StoredJob } from './stored-job.js';

const [intake, slots] = [table('intake'), table('slots')];

export const intakeDueAt = sql`(SELECT 0 FROM ${intake} ORDER BY id LIMIT 1)`;
export const rateWindowDueAt = sql`(SELECT expires_at FROM ${slots} WHERE expires_at IS NOT NULL ORDER BY expires_at LIMIT 1)`;

/** Moves one batch, of `only` these keys if given, from `intake` into line and admits what fits. Undefined if none. */
export async function takeIn(
  database: Database,
  only?: readonly string[],
): Promise<{ effects: Effects; more: boolean } | undefined> {
  const seen = await database.query<{ id: number; key_hash: string }>(
    'worker',
    sql`SELECT id, key_hash FROM ${intake} WHERE ${allOf(only && sql`key_hash ${among(only)}`)} ORDER BY id LIMIT ${KEYED_BATCH}`,
  );
  if (seen.length === 0) return undefined;
  const hashes = distinctBy(seen, (row) => row.key_hash);
  return database.transaction('worker', async (session) => {
    const effects = new Effects();
    await lockKeys(session, hashes);
    // Read again under the lock, or two processes could put one key's jobs in line out of order.
    const rows = await session.rows<(typeof seen)[number]>(
      sql`SELECT id, key_hash FROM ${intake} WHERE id <= ${seen.at(-1)!.id} AND key_hash ${among(hashes)} ORDER BY id LIMIT ${KEYED_BATCH}`,
    );
    const ids = rows.map(({ id }) => id);
    const jobs = await readWaitingJobs(session, ids);
    await session.execute(sql`DELETE FROM ${intake} WHERE id ${among(ids)}`);
    const arrivals = rows.map(({ id, key_hash }) => {
      const job = jobs.get(id)!;
      const { concurrency, rate } = job.policy;
      return { job, limit: rate?.hash === key_hash ? rate : concurrency! };
    });
    await joinLines(session, arrivals);
    await admit(session, hashes, effects);
    return { effects, more: seen.length === KEYED_BATCH || rows.length === KEYED_BATCH || effects.intake };
  });
}

/** A condition that names, by their own ids, the slots that a job has yet to give up. */
export async function heldSlotsOf(session: Session, job: StoredJob): Promise<Sql | undefined> {
  if (!firstLimit(job.policy)) return undefined;
  const rows = await session.rows<{ id: number }>(
    sql`SELECT id FROM ${slots} WHERE job_id = ${job.id} AND expires_at IS NULL`,
  );
  return sql`id ${among(rows.map(({ id }) => id))}`;
}

/** Starts the window of each job's rate slot. Doing so just after a job has started errs on the side of the limit. */
export async function chargeRates(
  session: Session,
  jobs: readonly StoredJob[],
  effects: Effects,
  only?: Sql,
): Promise<void> {
  if (jobs.length === 0) return;
  // The extra millisecond covers the clock's rounding.
  await session.execute(
    sql`UPDATE ${slots} SET expires_at = ${NOW} + window_ms + 1
      WHERE ${allOf(only, sql`job_id ${among(jobs.map(({ id }) => id))}`)} AND window_ms IS NOT NULL AND expires_at IS NULL`,
  );
  for (const { policy } of jobs) effects.rateFreesIn = Math.min(effects.rateFreesIn, policy.rate!.per + 1);
}

/** Frees one batch of the slots that `which` selects, and admits the jobs that waited for them. */
async function freeSlots(database: Database, which: Sql): Promise<Effects | undefined> {
  const rows = await database.query<{ id: number; key_hash: string }>(
    'worker',
    sql`SELECT id, key_hash FROM ${slots} WHERE ${which} LIMIT ${KEYED_BATCH}`,
  );
  if (rows.length === 0) return undefined;
  const hashes = distinctBy(rows, (row) => row.key_hash);
  return database.transaction('worker', async (session) => {
    const effects = new Effects();
    await lockKeys(session, hashes);
    await session.execute(sql`DELETE FROM ${slots} WHERE id ${among(rows.map(({ id }) => id))}`);
    await admit(session, hashes, effects);
    return effects;
  });
}

export function freeExpiredRateSlots(database: Database): Promise<Effects | undefined> {
  return freeSlots(database, sql`expires_at <= ${NOW} ORDER BY expires_at`);
}

/** Frees the slot that a handler kept after its job's outcome was recorded. */
export function freeLingeringSlot(database: Database, token: string, jobId: number): Promise<Effects | undefined> {
  return freeSlots(database, sql`job_id = ${jobId} AND lingering = ${token}`);
}

export function freeOrphanedSlots(database: Database): Promise<Effects | undefined> {
  return freeSlots(database, isOrphanedSlot);
}
