import { JOB_STATES, type JobCounts, type JobState } from '../jobs/job-record.js';
import type { Database } from './database.js';
import { type Reader, scalar } from './session.js';
import { allOf, join, NOW, queuesIn, raw, type Sql, sql, type Table, table } from './sql.js';

const pauses = table('pauses');

export function pauseQueue(database: Database, queue: string): Promise<void> {
  return database.transaction('call', (session) =>
    session.insert('pauses', [{ queue }], { key: ['queue'], update: [] }),
  );
}

export async function resumeQueue(database: Database, queue: string): Promise<void> {
  await database.query('call', sql`DELETE FROM ${pauses} WHERE queue = ${queue}`);
}

export async function isQueuePaused(reader: Reader, queue: string): Promise<boolean> {
  return (await scalar(reader, sql`(SELECT 1 FROM ${pauses} WHERE queue = ${queue})`)) !== null;
}

export async function readPausedQueues(reader: Reader): Promise<string[]> {
  return (await reader.rows<{ queue: string }>(sql`SELECT queue FROM ${pauses}`)).map(({ queue }) => queue);
}

export const noCounts = (): JobCounts => Object.fromEntries(JOB_STATES.map((state) => [state, 0])) as JobCounts;

/** Counts one queue's jobs, or every queue's, in one snapshot. With `cap`, a count stops there instead of reading on. */
export async function countJobs(
  reader: Reader,
  { queue, cap }: { queue?: string; cap?: number },
): Promise<Map<string, JobCounts>> {
  const indexed = (state: JobState, name: Table): Sql => {
    const rows = sql`FROM ${table(name)} t WHERE ${allOf(sql`t.queue = q.queue`, name === 'finished' && sql`t.state = ${state}`)}`;
    const exact = sql`(SELECT COUNT(*) ${rows})`;
    const amount = cap === undefined ? exact : sql`COALESCE((SELECT ${cap} ${rows} LIMIT 1 OFFSET ${cap}), ${exact})`;
    const queues =
      queue === undefined ? queuesIn(name) : sql`SELECT queue FROM ${table(name)} WHERE queue = ${queue} LIMIT 1`;
    return sql`SELECT q.queue AS queue, '${raw(state)}' AS state, ${amount} AS amount FROM (${queues}) q`;
  };
  const small = (state: JobState, name: Table, amount: Sql): Sql =>
    sql`SELECT queue, '${raw(state)}', ${amount} FROM ${table(name)} WHERE ${allOf(queue !== undefined && sql`queue = ${queue}`)} GROUP BY queue`;
  const parts = [
    ...(['scheduled', 'blocked', 'ready'] as const).map((state) => indexed(state, state)),
    ...(['completed', 'failed', 'cancelled'] as const).map((state) => indexed(state, 'finished')),
    small('blocked', 'intake', sql`COUNT(*)`),
    small('running', 'claims', sql`SUM(size)`),
  ];
  const counts = new Map<string, JobCounts>();
  for (const row of await reader.rows<{ queue: string; state: JobState; amount: number }>(join(parts, ' UNION ALL '))) {
    if (!counts.has(row.queue)) counts.set(row.queue, noCounts());
    counts.get(row.queue)![row.state] += row.amount;
  }
  return counts;
}

/** For each queue with ready jobs, how long the next job of its most or its least urgent priority has waited. */
export async function readLatencies(reader: Reader): Promise<Map<string, number>> {
  const ready = table('ready');
  const headOf = (priorities: Sql): Sql =>
    sql`${NOW} - (SELECT ready_at FROM ${ready} r WHERE r.queue = q.queue ${priorities} ORDER BY r.queue, priority, id LIMIT 1)`;
  const leastUrgent = sql`AND r.priority = (SELECT priority FROM ${ready} l WHERE l.queue = q.queue ORDER BY l.queue DESC, priority DESC, id DESC LIMIT 1)`;
  const rows = await reader.rows<{ queue: string; most_urgent: number; least_urgent: number }>(
    sql`SELECT queue, ${headOf(sql``)} AS most_urgent, ${headOf(leastUrgent)} AS least_urgent FROM (${queuesIn('ready')}) q`,
  );
  return new Map(rows.map((row) => [row.queue, Math.max(0, row.most_urgent, row.least_urgent)]));
}

interface LateQueue {
  queue: string;
  latency: number;
  paused: boolean;
}

/** The queues whose latency is over `limitMs`, the worst first. */
export async function readLateQueues(reader: Reader, limitMs: number): Promise<LateQueue[]> {
  const [latencies, paused] = await Promise.all([readLatencies(reader), readPausedQueues(reader)]);
  return [...latencies]
    .filter(([, latency]) => latency > limitMs)
    .map(([queue, latency]) => ({ queue, latency, paused: paused.includes(queue) }))
    .sort((a, b) => b.latency - a.latency);
}
