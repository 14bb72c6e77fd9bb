import { firstLimit, isPlain, keyTags } from '../jobs/job-policy.js';
import { chunksByWeight } from '../support/collections.js';
import type { Notice } from './notifications.js';
import { type Effects, place } from './placement.js';
import { databaseTime, type Session } from './session.js';
import type { NewJob, StoredJob } from './stored-job.js';
import { debounce, type KeyRow, takeUniqueKeys } from './unique-store.js';

export interface Stored {
  id: number;
  duplicate: boolean;
}

const IDS_PER_STATEMENT = 5000;
/** One statement carries about this much: 4 MB of data, or 5,000 small jobs. */
export const STATEMENT_WEIGHT = 4_000_000;
export const weigh = (job: NewJob): number => 800 + job.data.length + (job.policyText?.length ?? 0);

/**
 * Stores jobs, all or nothing. Where one statement does it, `takeNotice` is asked for a wake-up to send with the commit.
 */
export async function storeJobs(
  session: Session,
  jobs: readonly NewJob[],
  effects: Effects,
  takeNotice?: () => Notice | undefined,
): Promise<Stored[]> {
  const chunks = chunksByWeight(jobs, STATEMENT_WEIGHT, weigh);
  if (chunks.length === 1 && fitFastPath(session, jobs)) return storePlain(session, jobs, effects, takeNotice);
  return session.atomically(() => writeJobs(session, jobs, effects));
}

/** Stores jobs inside a transaction that is already open. */
export async function writeJobs(session: Session, given: readonly NewJob[], effects: Effects): Promise<Stored[]> {
  const stored: Stored[][] = [];
  const inChunks = <Job extends NewJob>(jobs: readonly Job[]): Job[][] => chunksByWeight(jobs, STATEMENT_WEIGHT, weigh);
  if (fitFastPath(session, given)) {
    for (const chunk of inChunks(given)) stored.push(await storePlain(session, chunk, effects));
    return stored.flat();
  }
  const ids = given[0]?.id === undefined ? await reserveIds(session, given.length) : given.map((job) => job.id!);
  const jobs = given.map((job, index) => ({ ...job, id: ids[index]!, size: job.data.length }));
  const holders = await takeUniqueKeys(session, jobs);
  for (const chunk of inChunks(jobs)) stored.push(await storeAny(session, chunk, holders, effects));
  return stored.flat();
}

async function reserveIds(session: Session, count: number): Promise<number[]> {
  const blocks: number[][] = [];
  for (let left = count; left > 0; left -= IDS_PER_STATEMENT)
    blocks.push(await session.dialect.nextIds(session, Math.min(left, IDS_PER_STATEMENT)));
  return blocks.flat();
}

function fitFastPath(session: Session, jobs: readonly NewJob[]): boolean {
  return session.dialect.fastPaths !== undefined && jobs.every((job) => isPlain(job.policy));
}

async function storePlain(
  session: Session,
  jobs: readonly NewJob[],
  effects: Effects,
  takeNotice?: () => Notice | undefined,
): Promise<Stored[]> {
  for (const job of jobs) effects.queues.add(job.queue);
  const ids = await session.dialect.fastPaths!.enqueue(session, jobs, takeNotice?.());
  return ids.map((id) => ({ id, duplicate: false }));
}

async function storeAny(
  session: Session,
  jobs: readonly (NewJob & StoredJob)[],
  holders: Map<string, KeyRow>,
  effects: Effects,
): Promise<Stored[]> {
  const holderOf = (job: StoredJob): number =>
    job.policy.unique ? holders.get(job.policy.unique.hash)!.job_id : job.id;
  const fresh = jobs.filter((job) => holderOf(job) === job.id);

  // Read after any wait for a unique key, so that a delay counts from when the job is written.
  const now = await databaseTime(session);
  const runAt = (job: NewJob): number => job.runAt ?? now + job.delay;
  await session.insert(
    'jobs',
    fresh.map((job) => ({
      id: job.id,
      enqueued_at: now,
      run_at: runAt(job),
      batch_id: job.policy.batch ?? null,
      priority: job.priority,
      size: job.size,
      queue: job.queue,
      name: job.name,
      key_tags: keyTags(job.policy),
      policy: job.policyText,
      data: job.data,
    })),
  );
  const placements = fresh.map((job) => ({ job, runAt: runAt(job), keyHash: firstLimit(job.policy)?.hash }));
  await place(session, placements, now, effects);
  await debounce(
    session,
    jobs.filter((job) => holderOf(job) !== job.id),
    holders,
    now,
  );
  return jobs.map((job) => ({ id: holderOf(job), duplicate: holderOf(job) !== job.id }));
}
