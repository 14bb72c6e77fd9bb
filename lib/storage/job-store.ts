import { decodePolicy, type JobPolicy } from '../jobs/job-policy.js';
import { type BlockedBy, isFinished, type JobRecord, type JobState } from '../jobs/job-record.js';
import { decodeJson } from '../jobs/json.js';
import { chunksByWeight, distinctBy } from '../support/collections.js';
import { decodeErrors } from './details-store.js';
import type { Reader } from './session.js';
import { among, join, raw, type Sql, sql, type Table, table } from './sql.js';
import type { StoredJob } from './stored-job.js';

// Subqueries rather than joins: each is one index lookup, whatever the planner believes about the tables' sizes.
const from = (name: Table, column: string): Sql => sql`(SELECT ${raw(column)} FROM ${table(name)} t WHERE t.id = j.id)`;

/** The state of the job `j`. One that is in no other state's table is in a claim. */
export const stateOfJob = sql`COALESCE(
  ${from('finished', 'state')},
  (SELECT 'ready' FROM ${table('ready')} t WHERE t.queue = j.queue AND t.priority = j.priority AND t.id = j.id),
  ${from('scheduled', "'scheduled'")}, ${from('blocked', "'blocked'")}, ${from('intake', "'blocked'")}, 'running')`;

export interface LocatedJob extends StoredJob {
  state: JobState;
}

/** Finds where jobs are, without reading their data. */
export async function locateJobs(reader: Reader, ids: readonly number[]): Promise<LocatedJob[]> {
  const rows = await reader.rows<Omit<LocatedJob, 'policy'> & { policy: string | null }>(
    sql`SELECT id, queue, name, priority, size, policy, ${stateOfJob} AS state FROM ${table('jobs')} j WHERE id ${among(ids)} ORDER BY id`,
  );
  return rows.map((row) => ({ ...row, policy: decodePolicy(row.policy) }));
}

type Payload = 'data' | 'progress' | 'result';

interface JobRow {
  id: number;
  queue: string;
  name: string;
  priority: number;
  data: string | null;
  policy: string | null;
  enqueued_at: number;
  run_at: number;
  state: JobState;
  attempts: number | null;
  errors: string | null;
  progress: string | null;
  finished_at: number | null;
  result: string | null;
  blocking_key: string | null;
}

/** Reads jobs in the order of `ids`. Of their data, progress and results, which may be large, only the `wanted` ones. */
export async function readJobs(
  reader: Reader,
  ids: readonly number[],
  wanted: readonly Payload[] = ['data', 'progress', 'result'],
): Promise<JobRecord[]> {
  const payload = (name: Payload, column: Sql): Sql => (wanted.includes(name) ? column : sql`NULL`);
  const rows = await reader.rows<JobRow>(
    sql`SELECT id, queue, name, priority, ${payload('data', sql`data`)} AS data, policy, enqueued_at, ${stateOfJob} AS state,
        COALESCE(${from('details', 't.run_at')}, run_at) AS run_at, ${from('details', 'attempts')} AS attempts,
        ${from('details', 'errors')} AS errors, ${payload('progress', from('details', 'progress'))} AS progress,
        ${from('finished', 'finished_at')} AS finished_at, ${payload('result', from('finished', 'result'))} AS result,
        COALESCE(${from('blocked', 'key_hash')}, ${from('intake', 'key_hash')}) AS blocking_key
      FROM ${table('jobs')} j WHERE id ${among(ids)}`,
  );
  const holders = await readHolders(
    reader,
    distinctBy(rows, (row) => row.blocking_key),
  );
  const records = new Map(rows.map((row) => [row.id, toRecord(row, holders)]));
  return ids.flatMap((id) => records.get(id) ?? []);
}

type Holder = { key_hash: string; job_id: number };

async function readHolders(reader: Reader, hashes: string[]): Promise<Holder[]> {
  const holders: Holder[] = [];
  for (const chunk of chunksByWeight(hashes, 100)) {
    const selects = chunk.map(
      (hash) =>
        sql`SELECT * FROM (SELECT key_hash, job_id FROM ${table('slots')} WHERE key_hash = ${hash} LIMIT 10) holder`,
    );
    holders.push(...(await reader.rows<Holder>(join(selects, ' UNION ALL '))));
  }
  return holders;
}

function toRecord(row: JobRow, holders: Holder[]): JobRecord {
  const policy = decodePolicy(row.policy);
  const errors = decodeErrors(row.errors);
  return {
    id: String(row.id),
    queue: row.queue,
    name: row.name,
    data: decodeJson(row.data),
    metadata: policy.metadata ?? {},
    state: row.state,
    priority: row.priority,
    // Only failed attempts are written down.
    attempt: (row.attempts ?? 0) + (row.state === 'running' || row.state === 'completed' ? 1 : 0),
    maxAttempts: policy.attempts ?? 1,
    result: decodeJson(row.result) ?? null,
    error: errors.at(-1) ?? null,
    errors,
    progress: decodeJson(row.progress) ?? null,
    blockedBy: row.blocking_key === null ? null : blockedBy(policy, row.blocking_key, holders),
    batchId: (policy.batch ?? policy.callbackOf)?.toString() ?? null,
    enqueuedAt: new Date(row.enqueued_at),
    runAt: new Date(row.run_at),
    finishedAt: isFinished(row.state) ? new Date(row.finished_at!) : null,
  };
}

function blockedBy({ concurrency, rate }: JobPolicy, hash: string, holders: Holder[]): BlockedBy {
  const byRate = rate?.hash === hash;
  const { key, group } = byRate ? rate : concurrency!;
  return {
    type: byRate ? 'rateLimit' : 'concurrencyLimit',
    key,
    ...(group === undefined ? {} : { group }),
    holders: distinctBy(holders, (holder) => (holder.key_hash === hash ? String(holder.job_id) : null)),
  };
}
