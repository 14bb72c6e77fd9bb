import { chunksByWeight } from '../support/collections.js';
import { type Reader, scalar } from './session.js';
import { allOf, among, join, NOW, queuesIn, type Sql, sql, table } from './sql.js';
import type { Tally } from './throughput-store.js';

// Each read here has a bound on the rows that it visits, so none slows down as jobs pile up.

const [ready, scheduled, finished, throughput] = [
  table('ready'),
  table('scheduled'),
  table('finished'),
  table('throughput'),
];

interface NameInQueue {
  queue: string;
  name: string;
}

interface NameCount extends NameInQueue {
  amount: number;
}

/** The queues to look at: every one, or `only` one, but none of `except`. */
interface Scope {
  only?: string;
  except: readonly string[];
}

const within = ({ only, except }: Scope): Sql =>
  allOf(only !== undefined && sql`q.queue = ${only}`, except.length > 0 && sql`NOT (q.queue ${among(except)})`);

async function readUnion<Row>(reader: Reader, selects: readonly Sql[]): Promise<Row[]> {
  const rows: Row[] = [];
  for (const chunk of chunksByWeight(selects, 250)) rows.push(...(await reader.rows<Row>(join(chunk, ' UNION ALL '))));
  return rows;
}

/** The distinct names of ready jobs, at one index lookup each. */
export function readReadyNames(reader: Reader, scope: Scope, limit: number): Promise<NameInQueue[]> {
  const nextName = (where: Sql): Sql =>
    sql`(SELECT r.name FROM ${ready} r WHERE r.queue = q.queue AND ${where} ORDER BY r.name LIMIT 1)`;
  const hopping = sql`WITH RECURSIVE names (queue, name) AS (
      SELECT q.queue, ${nextName(allOf())} FROM (${queuesIn('ready')}) q WHERE ${within(scope)}
      UNION ALL
      SELECT q.queue, ${nextName(sql`r.name > q.name`)} FROM names q WHERE q.name IS NOT NULL
    ) SELECT queue, name FROM names WHERE name IS NOT NULL`;
  const grouping = sql`SELECT queue, name FROM (SELECT queue, name FROM ${ready} GROUP BY queue, name) q WHERE ${within(scope)}`;
  return reader.rows(sql`${(syntax) => (syntax.groupsByHopping ? grouping : hopping)} LIMIT ${limit}`);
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
export async function readOverdueQueues(reader: Reader, scope: Scope): Promise<string[]> {
  const rows = await reader.rows<{ queue: string }>(
    sql`SELECT queue FROM (${queuesIn('scheduled')}) q WHERE ${within(scope)}
      AND (SELECT run_at FROM ${scheduled} s WHERE s.queue = q.queue ORDER BY s.queue, run_at LIMIT 1) <= ${NOW}`,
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

/** The queues that have failed jobs, the one with the latest failure first. */
export async function readFailingQueues(reader: Reader): Promise<string[]> {
  const rows = await reader.rows<{ queue: string; last_at: number | null }>(
    sql`SELECT queue, (SELECT finished_at FROM ${finished} f WHERE f.queue = q.queue AND f.state = 'failed'
      ORDER BY f.queue DESC, f.state DESC, finished_at DESC LIMIT 1) AS last_at FROM (${queuesIn('finished')}) q`,
  );
  return rows
    .filter(({ last_at }) => last_at !== null)
    .sort((a, b) => b.last_at! - a.last_at!)
    .map(({ queue }) => queue);
}

interface FailureRow {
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
