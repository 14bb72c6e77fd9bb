import { chunksByWeight } from '../support/collections.js';
import { type Reader, scalar } from './session.js';
import { allOf, among, join, NOW, queuesIn, skipScanOfQueues, type Sql, sql, table } from './sql.js';
import type { Tally } from './throughput-store.js';

// Each read here has a bound on the rows that it visits, so none slows down as jobs pile up.

const [ready, scheduled, finished, throughput] = [
  table('ready'),
  table('scheduled'),
  table('finished'),
  table('throughput'),
];

export interface NameInQueue {
  queue: string;
  name: string;
}

export interface NameCount extends NameInQueue {
  amount: number;
}

const outside = (queues: readonly string[]): Sql => allOf(queues.length > 0 && sql`NOT (q.queue ${among(queues)})`);

async function readUnion<Row>(reader: Reader, selects: readonly Sql[]): Promise<Row[]> {
  const rows: Row[] = [];
  for (const chunk of chunksByWeight(selects, 250)) rows.push(...(await reader.rows<Row>(join(chunk, ' UNION ALL '))));
  return rows;
}

/** The distinct names of ready jobs, at one index lookup each. */
export function readReadyNames(reader: Reader, exceptQueues: readonly string[], limit: number): Promise<NameInQueue[]> {
  const nextName = (where: Sql): Sql =>
    sql`(SELECT r.name FROM ${ready} r WHERE r.queue = q.queue AND ${where} ORDER BY r.name LIMIT 1)`;
  const hopping = sql`WITH RECURSIVE names (queue, name) AS (
      SELECT q.queue, ${nextName(allOf())} FROM (${queuesIn('ready')}) q WHERE ${outside(exceptQueues)}
      UNION ALL
      SELECT q.queue, ${nextName(sql`r.name > q.name`)} FROM names q WHERE q.name IS NOT NULL
    ) SELECT queue, name FROM names WHERE name IS NOT NULL`;
  const grouping = sql`SELECT queue, name FROM (SELECT queue, name FROM ${ready} GROUP BY queue, name) q WHERE ${outside(exceptQueues)}`;
  // A database that hops between queues by itself does so between names too.
  return reader.rows(sql`${(syntax) => (syntax.queuesIn === skipScanOfQueues ? hopping : grouping)} LIMIT ${limit}`);
}

/** Counts the ready jobs of each name. A count that would pass `cap` is given as `cap + 1`. */
export async function countReady(reader: Reader, names: readonly NameInQueue[], cap: number): Promise<NameCount[]> {
  const jobs = sql`FROM ${ready} r WHERE r.queue = wanted.queue AND r.name = wanted.name`;
  const counts: NameCount[] = [];
  for (const chunk of chunksByWeight(names, 250)) {
    const wanted = chunk.map(({ queue, name }) => sql`SELECT ${queue} AS queue, ${name} AS name`);
    const rows = await reader.rows<NameCount>(
      sql`SELECT queue, name, COALESCE((SELECT ${cap + 1} ${jobs} LIMIT 1 OFFSET ${cap}), (SELECT COUNT(*) ${jobs})) AS amount
        FROM (${join(wanted, ' UNION ALL ')}) wanted`,
    );
    counts.push(...rows);
  }
  return counts;
}

/** The queues that have scheduled jobs whose time has come. */
export async function readOverdueQueues(reader: Reader, exceptQueues: readonly string[]): Promise<string[]> {
  const rows = await reader.rows<{ queue: string }>(
    sql`SELECT queue FROM (${queuesIn('scheduled')}) q WHERE ${outside(exceptQueues)}
      AND (SELECT run_at FROM ${scheduled} s WHERE s.queue = q.queue ORDER BY run_at LIMIT 1) <= ${NOW}`,
  );
  return rows.map(({ queue }) => queue);
}

/** Counts by name the first `limit` overdue jobs of each queue. */
export function countOverdue(reader: Reader, queues: readonly string[], limit: number): Promise<NameCount[]> {
  return readUnion(
    reader,
    queues.map(
      (queue) => sql`SELECT queue, name, COUNT(*) AS amount FROM (SELECT queue, name FROM ${scheduled}
        WHERE queue = ${queue} AND run_at <= ${NOW} ORDER BY run_at LIMIT ${limit}) due GROUP BY queue, name`,
    ),
  );
}

export async function readFailingQueues(reader: Reader): Promise<string[]> {
  const rows = await reader.rows<{ queue: string }>(
    sql`SELECT queue FROM (${queuesIn('finished')}) q
      WHERE (SELECT 1 FROM ${finished} f WHERE f.queue = q.queue AND f.state = 'failed' LIMIT 1) IS NOT NULL`,
  );
  return rows.map(({ queue }) => queue);
}

export interface FailureRow {
  queue: string;
  error: string | null;
  amount: number;
  first_at: number;
  last_at: number;
  newest_id: number;
}

/** Groups the latest `limit` failed jobs of each queue by their errors. */
export function groupFailures(reader: Reader, queues: readonly string[], limit: number): Promise<FailureRow[]> {
  return readUnion(
    reader,
    queues.map(
      (queue) =>
        sql`SELECT queue, error, COUNT(*) AS amount, MIN(finished_at) AS first_at, MAX(finished_at) AS last_at, MAX(id) AS newest_id
          FROM (SELECT queue, error, finished_at, id FROM ${finished} WHERE queue = ${queue} AND state = 'failed'
            ORDER BY finished_at DESC LIMIT ${limit}) latest GROUP BY queue, error`,
    ),
  );
}

/** The newest minute that the latest `rows` rows of throughput do not cover in full, if there is one. */
export function readMinuteBeyond(reader: Reader, since: number, rows: number): Promise<number | null> {
  return scalar(
    reader,
    sql`(SELECT minute_at FROM ${throughput} WHERE minute_at >= ${since} ORDER BY minute_at DESC LIMIT 1 OFFSET ${rows})`,
  );
}

export function readMinutes(reader: Reader, since: number, queue?: string): Promise<(Tally & { minute_at: number })[]> {
  return reader.rows(
    sql`SELECT minute_at, SUM(started) AS started, SUM(completed) AS completed, SUM(failed) AS failed, SUM(wait_ms) AS wait_ms
      FROM ${throughput} WHERE ${allOf(sql`minute_at >= ${since}`, queue !== undefined && sql`queue = ${queue}`)} GROUP BY minute_at`,
  );
}
