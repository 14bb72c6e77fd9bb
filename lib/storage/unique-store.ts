import { chunksByWeight, distinctBy, groupBy } from '../support/collections.js';
import type { Session } from './session.js';
import { among, FOR_UPDATE, NOW, SKIP_LOCKED, type Sql, sql, table } from './sql.js';
import type { NewJob, StoredJob } from './stored-job.js';

// A user's transaction that finds a duplicate keeps the key's row locked. Only the `unique` lane waits for that
// lock. Other work leaves the job until it is free, so the job neither starts nor finishes before that transaction ends.

const keys = table('unique_keys');
const KEYS_PER_STATEMENT = 5000;

export interface KeyRow {
  key_hash: string;
  job_id: number;
  debounced_until: number | null;
  started: number;
}

type KeyedJob = Pick<StoredJob, 'id' | 'policy'>;

const hashesOf = (jobs: readonly KeyedJob[]): string[] => distinctBy(jobs, (job) => job.policy.unique?.hash).sort();

async function readKeys(session: Session, hashes: string[], lock: Sql): Promise<Map<string, KeyRow>> {
  const rows = await session.rows<KeyRow>(
    sql`SELECT key_hash, job_id, debounced_until, started FROM ${keys} WHERE key_hash ${among(hashes)} ORDER BY key_hash ${lock}`,
  );
  return new Map(rows.map((row) => [row.key_hash, row]));
}

/** Gives each free key to the first of `jobs` that wants it. */
export async function offerUniqueKeys(session: Session, jobs: readonly KeyedJob[]): Promise<void> {
  const firstWanting = new Map(jobs.toReversed().map((job) => [job.policy.unique?.hash, job.id]));
  const rows = hashesOf(jobs).map((hash) => ({ key_hash: hash, job_id: firstWanting.get(hash)! }));
  await session.insert('unique_keys', rows, { key: ['key_hash'], update: [] });
}

/** Takes or finds each job's key, in one order for every caller, and locks it until the transaction ends. */
export async function takeUniqueKeys(session: Session, jobs: readonly KeyedJob[]): Promise<Map<string, KeyRow>> {
  const holders = new Map<string, KeyRow>();
  const byHash = groupBy(jobs, (job) => job.policy.unique?.hash);
  for (let open of chunksByWeight(hashesOf(jobs), KEYS_PER_STATEMENT)) {
    // A key can be freed between the insert that met it and the lock.
    while (open.length > 0) {
      await offerUniqueKeys(
        session,
        open.map((hash) => byHash.get(hash)![0]!),
      );
      for (const [hash, row] of await readKeys(session, open, FOR_UPDATE)) holders.set(hash, row);
      open = open.filter((hash) => !holders.has(hash));
    }
  }
  return holders;
}

/** Gives each holder its last duplicate's data and a later start. The worker that claims it early puts it back. */
export async function debounce(
  session: Session,
  duplicates: readonly NewJob[],
  holders: Map<string, KeyRow>,
  now: number,
): Promise<void> {
  const last = new Map(
    duplicates.filter((job) => job.policy.unique!.debounce).map((job) => [job.policy.unique!.hash, job]),
  );
  for (const [hash, job] of last) {
    const holder = holders.get(hash)!;
    if (holder.started) continue;
    const { delay, maxWait = Infinity } = job.policy.unique!.debounce!;
    const [first] = await session.rows<{ enqueued_at: number; run_at: number }>(
      sql`SELECT enqueued_at, run_at FROM ${table('jobs')} WHERE id = ${holder.job_id} ${FOR_UPDATE}`,
    );
    const runAt = Math.max(first!.run_at, Math.min(now + delay, first!.enqueued_at + maxWait));
    await session.execute(
      sql`UPDATE ${table('jobs')} SET data = ${job.data}, size = ${job.data.length}, run_at = ${runAt} WHERE id = ${holder.job_id}`,
    );
    await session.execute(sql`UPDATE ${keys} SET debounced_until = ${runAt} WHERE key_hash = ${hash}`);
  }
}

/** Joins the line for each key's lock. Adders hand a busy key to each other, so one that only tried would starve. */
export async function waitForUniqueKeys(session: Session, jobs: readonly KeyedJob[]): Promise<void> {
  await readKeys(session, hashesOf(jobs), FOR_UPDATE);
}

/** Locks the keys that these jobs hold. A job is absent if it holds none, and `'busy'` if another transaction has it. */
export async function lockHeldKeys(
  session: Session,
  jobs: readonly KeyedJob[],
  matters: (key: KeyRow) => boolean = () => true,
): Promise<Map<number, KeyRow | 'busy'>> {
  const held = new Map<number, KeyRow | 'busy'>();
  const hashes = hashesOf(jobs);
  if (hashes.length === 0) return held;
  const ids = new Set(jobs.map((job) => job.id));
  const own = [...(await readKeys(session, hashes, sql``)).values()].filter(
    (row) => ids.has(row.job_id) && matters(row),
  );
  if (own.length === 0) return held;
  const locked = await readKeys(
    session,
    own.map((row) => row.key_hash),
    SKIP_LOCKED,
  );
  for (const { key_hash, job_id } of own) {
    const row = locked.get(key_hash);
    held.set(job_id, row?.job_id === job_id ? row : 'busy');
  }
  return held;
}

export async function freeUniqueKeys(session: Session, jobs: readonly KeyedJob[]): Promise<void> {
  if (jobs.length === 0) return;
  await session.execute(
    sql`DELETE FROM ${keys} WHERE key_hash ${among(hashesOf(jobs))} AND job_id ${among(jobs.map((job) => job.id))}`,
  );
}

/** Whether a claimed job may start: after `waitMs` at the earliest, and with this `data` if it may have been replaced. */
export interface Clearance {
  waitMs: number;
  /** Another transaction has its key locked. */
  busy: boolean;
  data?: string;
}

const BUSY_KEY_WAIT_MS = 100;

/** Frees or marks the keys of jobs that are about to start. */
export async function clearForStart(session: Session, jobs: readonly KeyedJob[]): Promise<Clearance[]> {
  const held = await lockHeldKeys(session, jobs, (key) => !key.started);
  const debouncedUntil = (id: number): number | null => {
    const key = held.get(id);
    return key === 'busy' ? null : key ? key.debounced_until : 0;
  };
  // A job with no key left may have been debounced, and cleared by a wait in the background, since it was claimed.
  const changed = jobs.map(({ id }) => id).filter((id) => debouncedUntil(id) !== null);
  const rows =
    changed.length > 0
      ? await session.rows<{ id: number; data: string; clock: number }>(
          sql`SELECT id, data, ${NOW} AS clock FROM ${table('jobs')} WHERE id ${among(changed)}`,
        )
      : [];
  const current = new Map(rows.map((row) => [row.id, row]));
  const lingering = await session.rows<{ key_hash: string }>(
    sql`SELECT key_hash FROM ${table('slots')} WHERE key_hash ${among(hashesOf(jobs))}`,
  );
  const stillRunning = new Set<string | undefined>(lingering.map(({ key_hash }) => key_hash));

  const clearances = jobs.map(({ id, policy }): Clearance => {
    const busy = held.get(id) === 'busy';
    const row = current.get(id);
    const debounceMs = row ? Math.max(0, debouncedUntil(id)! - row.clock) : 0;
    return {
      busy,
      waitMs: busy || stillRunning.has(policy.unique?.hash) ? BUSY_KEY_WAIT_MS : debounceMs,
      data: row?.data,
    };
  });
  const starting = jobs.filter((job, index) => held.has(job.id) && clearances[index]!.waitMs === 0);
  await freeUniqueKeys(
    session,
    starting.filter((job) => job.policy.unique!.while === 'pending'),
  );
  const kept = hashesOf(starting.filter((job) => job.policy.unique!.while === 'unfinished'));
  if (kept.length > 0)
    await session.execute(sql`UPDATE ${keys} SET started = 1, debounced_until = NULL WHERE key_hash ${among(kept)}`);
  return clearances;
}

/** Lets debounced jobs start now. */
export async function endDebounce(session: Session, jobs: readonly KeyedJob[]): Promise<void> {
  if (jobs.length === 0) return;
  await session.execute(
    sql`UPDATE ${keys} SET debounced_until = 0 WHERE key_hash ${among(hashesOf(jobs))} AND job_id ${among(jobs.map((job) => job.id))}`,
  );
}
