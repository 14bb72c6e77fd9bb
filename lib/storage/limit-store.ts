import { decodePolicy, type LimitPolicy } from '../jobs/job-policy.js';
import { chunksByWeight, distinctBy } from '../support/collections.js';
import { type Effects, place } from './placement.js';
import type { Session } from './session.js';
import { among, FOR_UPDATE, join, NOW, raw, type Sql, sql, table } from './sql.js';
import type { StoredJob } from './stored-job.js';

// Both kinds of limit are slots. A job takes one when it is admitted. A concurrency slot is freed when the run ends,
// and a rate slot one window after the run starts, so no window ever sees more starts than there are slots.

/** A key is locked through one of these fixed rows, so that its own rows can come and go freely. */
export const STRIPES = 256;
/** Before every priority: ordered jobs ignore theirs. */
const ORDERED_TIER = -(2 ** 32);
/** Puts an ordered job that comes back before all that have yet to run, and keeps such jobs in id order. */
const REJOINING = -(2 ** 52);
/** The most jobs or slots that one transaction takes in or frees, and so the most that it has to admit for a key. */
export const KEYED_BATCH = 4000;

const [limits, slots, blocked] = [table('limits'), table('slots'), table('blocked')];

/** Every change to a key's line or slots happens under this lock, which is taken first and in one order. */
export async function lockKeys(session: Session, hashes: readonly string[]): Promise<void> {
  if (hashes.length === 0) return;
  const stripes = distinctBy(hashes, (hash) => parseInt(hash.slice(0, 4), 16) % STRIPES);
  await session.rows(
    sql`SELECT stripe FROM ${table('stripes')} WHERE stripe ${among(stripes)} ORDER BY stripe ${FOR_UPDATE}`,
  );
}

/** Reads the jobs that a statement's `id`s name, with the time that each may run. */
export async function readWaitingJobs(
  session: Session,
  ids: readonly number[],
): Promise<Map<number, StoredJob & { runAt: number }>> {
  const rows = await session.rows<Omit<StoredJob, 'policy'> & { policy: string; run_at: number }>(
    sql`SELECT id, queue, name, priority, size, policy,
        COALESCE((SELECT d.run_at FROM ${table('details')} d WHERE d.id = j.id), run_at) AS run_at
      FROM ${table('jobs')} j WHERE id ${among(ids)}`,
  );
  return new Map(
    rows.map(({ run_at, policy, ...job }) => [job.id, { ...job, policy: decodePolicy(policy), runAt: run_at }]),
  );
}

export interface Arrival {
  job: StoredJob;
  limit: LimitPolicy;
  /** It has had its turn before, so if it is ordered it goes to the head. */
  rejoins?: boolean;
}

type LimitRow = { key_hash: string; max_slots: number; newest_id: number; last_place: number };

/** Puts jobs in their keys' lines, in the order given. */
export async function joinLines(session: Session, arrivals: readonly Arrival[]): Promise<void> {
  if (arrivals.length === 0) return;
  const known = await session.rows<LimitRow>(
    sql`SELECT key_hash, max_slots, newest_id, last_place FROM ${limits} WHERE key_hash ${among(distinctBy(arrivals, ({ limit }) => limit.hash))}`,
  );
  const keys = new Map(known.map((row) => [row.key_hash, row]));
  const lines = arrivals.map(({ job: { id, queue, priority }, limit: { hash, max, ordered }, rejoins }) => {
    const key = keys.get(hash) ?? { key_hash: hash, max_slots: max, newest_id: id, last_place: 0 };
    keys.set(hash, key);
    if (id > key.newest_id) Object.assign(key, { max_slots: max, newest_id: id });
    const turn = !ordered ? id : rejoins ? REJOINING + id : ++key.last_place;
    return { id, tier: ordered ? ORDERED_TIER : priority, place: turn, queue, key_hash: hash };
  });
  await session.upsert('limits', ['key_hash'], [...keys.values()]);
  await session.insert('blocked', lines);
}

interface KeyStatus {
  key_hash: string;
  max_slots: number;
  held: number;
  head: number | null;
  clock: number;
}

const headOfLine = (column: string): Sql =>
  sql`(SELECT ${raw(column)} FROM ${blocked} b WHERE b.key_hash = l.key_hash ORDER BY b.key_hash, tier, place LIMIT 1)`;

/** Gives the free slots of these locked keys to the heads of their lines. An ordered job goes alone, whatever the max. */
export async function admit(session: Session, hashes: readonly string[], effects: Effects): Promise<void> {
  if (hashes.length === 0) return;
  const keys = await session.rows<KeyStatus>(
    sql`SELECT key_hash, ${NOW} AS clock,
        CASE WHEN max_slots > 1 AND ${headOfLine('tier')} = ${ORDERED_TIER} THEN 1 ELSE max_slots END AS max_slots,
        (SELECT COUNT(*) FROM ${slots} s WHERE s.key_hash = l.key_hash) AS held,
        ${headOfLine('id')} AS head
      FROM ${limits} l WHERE key_hash ${among(hashes)}`,
  );
  const unused = keys.filter(({ held, head }) => held === 0 && head === null).map((key) => key.key_hash);
  if (unused.length > 0) await session.execute(sql`DELETE FROM ${limits} WHERE key_hash ${among(unused)}`);

  const next = await nextInLine(
    session,
    keys.filter(({ held, max_slots, head }) => head !== null && held < max_slots),
  );
  if (next.length === 0) return;
  const ids = next.map(({ id }) => id);
  const jobs = await readWaitingJobs(session, ids);
  await session.execute(sql`DELETE FROM ${blocked} WHERE id ${among(ids)}`);

  const admitted = next.map(({ id, key_hash }) => {
    const job = jobs.get(id)!;
    const { rate } = job.policy;
    const byRate = rate?.hash === key_hash;
    return {
      job,
      runAt: job.runAt,
      keyHash: byRate ? undefined : rate?.hash,
      slot: { job_id: id, key_hash, window_ms: byRate ? rate.per : null },
    };
  });
  await session.insert(
    'slots',
    admitted.map(({ slot }) => slot),
  );
  await place(session, admitted, keys[0]!.clock, effects);
}

async function nextInLine(session: Session, keys: KeyStatus[]): Promise<{ id: number; key_hash: string }[]> {
  const free = (key: KeyStatus): number => Math.min(key.max_slots - key.held, KEYED_BATCH);
  const next = [keys.filter((key) => free(key) === 1).map(({ head, key_hash }) => ({ id: head!, key_hash }))];
  for (const chunk of chunksByWeight(
    keys.filter((key) => free(key) > 1),
    100,
  )) {
    const heads = chunk.map(
      (key) =>
        sql`SELECT * FROM (SELECT id, key_hash FROM ${blocked} WHERE key_hash = ${key.key_hash} ORDER BY tier, place LIMIT ${free(key)}) head`,
    );
    next.push(await session.rows(join(heads, ' UNION ALL ')));
  }
  return next.flat();
}
