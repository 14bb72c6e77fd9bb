import { keyTag } from '../jobs/job-policy.js';
import { isFinished, type JobFilter, type JobState, parseId } from '../jobs/job-record.js';
import { chunksByWeight } from '../support/collections.js';
import { readClaims } from './claim-store.js';
import { stateOfJob } from './job-store.js';
import type { Reader } from './session.js';
import { allOf, among, join, queuesIn, raw, type Sql, sql, type Table, table } from './sql.js';

/** A job's place in a listing. */
export interface Mark {
  sort: number;
  id: number;
}

export interface PageRequest {
  limit: number;
  after?: Mark;
  /** Leaves out jobs added later than this one, so that paging ends however fast they come. */
  newestId?: number;
}

/** The next jobs that match: waiting jobs in the order that they will run, others newest first. Each order has an index. */
export function findJobs(reader: Reader, filter: JobFilter, page: PageRequest): Promise<Mark[]> {
  const { state } = filter;
  return state === undefined || state === 'running' || filter.batchId !== undefined
    ? findById(reader, filter, page)
    : findInState(reader, state, filter, page);
}

export const newestJobId = sql`COALESCE((SELECT id FROM ${table('jobs')} ORDER BY id DESC LIMIT 1), 0)`;

/** Conditions on the job `j`. */
function jobConditions({ name, key, since, until }: JobFilter): Sql[] {
  return [
    name !== undefined && sql`j.name = ${name}`,
    key !== undefined && sql`j.key_tags LIKE ${`%${keyTag(key)}%`}`,
    since !== undefined && sql`j.enqueued_at >= ${since.getTime()}`,
    until !== undefined && sql`j.enqueued_at < ${until.getTime()}`,
  ].filter((condition) => condition !== false);
}

async function findById(reader: Reader, filter: JobFilter, { limit, after, newestId }: PageRequest): Promise<Mark[]> {
  const { queue, state, batchId } = filter;
  const where = allOf(
    ...jobConditions(filter),
    queue !== undefined && sql`j.queue = ${queue}`,
    batchId !== undefined && sql`j.batch_id = ${parseId(batchId)}`,
    state === 'running' && sql`j.id ${among((await readClaims(reader)).flatMap(({ ids }) => ids))}`,
    state !== undefined && sql`${stateOfJob} = ${state}`,
    after && sql`j.id < ${after.id}`,
    newestId !== undefined && sql`j.id <= ${newestId}`,
  );
  return reader.rows<Mark>(
    sql`SELECT 0 AS sort, id FROM ${table('jobs')} j WHERE ${where} ORDER BY id DESC LIMIT ${limit}`,
  );
}

async function findInState(
  reader: Reader,
  state: Exclude<JobState, 'running'>,
  filter: JobFilter,
  { limit, after, newestId }: PageRequest,
): Promise<Mark[]> {
  const newestFirst = isFinished(state);
  const home: Table = newestFirst ? 'finished' : state;
  const column = newestFirst ? 'finished_at' : { ready: 'priority', scheduled: 'run_at', blocked: undefined }[state];
  const sort = raw(column ? `t.${column}` : '0');
  const [beyond, direction] = newestFirst ? [raw('<'), ' DESC'] : [raw('>'), ''];
  const order = raw(`${column ? `t.${column}${direction}, ` : ''}t.id${direction}`);
  const conditions = jobConditions(filter);
  const matches = allOf(
    newestFirst && sql`t.state = ${state}`,
    newestId !== undefined && sql`t.id + 0 <= ${newestId}`,
    conditions.length > 0 &&
      sql`(SELECT 1 FROM ${table('jobs')} j WHERE j.id = t.id AND ${allOf(...conditions)}) IS NOT NULL`,
  );
  // Two plain ranges, since not every database seeks an index by a row comparison.
  const ranges = after
    ? [
        allOf(column !== undefined && sql`${sort} = ${after.sort}`, sql`t.id ${beyond} ${after.id}`),
        column && sql`${sort} ${beyond} ${after.sort}`,
      ].filter((range) => typeof range === 'object')
    : [allOf()];
  const select = (name: Table, queue: string | undefined): Sql[] =>
    ranges.map(
      (range) => sql`SELECT * FROM (SELECT ${sort} AS sort, t.id FROM ${table(name)} t
        WHERE ${allOf(queue !== undefined && sql`t.queue = ${queue}`, range, matches)} ORDER BY ${order} LIMIT ${limit}) page`,
    );

  // A page holds jobs of at most `limit` queues: those whose first matches come first.
  const leadingQueues = async (): Promise<{ queue: string }[]> => {
    const head = (value: Sql, range: Sql): Sql =>
      sql`(SELECT ${value} FROM ${table(home)} t WHERE ${allOf(sql`t.queue = q.queue`, range, matches)}
        ORDER BY ${raw(newestFirst ? 't.queue DESC, t.state DESC' : 't.queue')}, ${order} LIMIT 1)`;
    const first = (value: Sql): Sql =>
      sql`COALESCE(${join([...ranges.map((range) => head(value, range)), null], ', ')})`;
    const heads = await reader.rows<Mark & { queue: string }>(
      sql`SELECT queue, ${first(sort)} AS sort, ${first(sql`t.id`)} AS id FROM (${queuesIn(home)}) q`,
    );
    return firstPage(heads.filter(({ id }) => id !== null));
  };
  const firstPage = <Item extends Mark>(marks: Item[]): Item[] =>
    marks.sort((a, b) => (a.sort - b.sort || a.id - b.id) * (newestFirst ? -1 : 1)).slice(0, limit);

  let queues =
    filter.queue === undefined ? await reader.rows<{ queue: string }>(queuesIn(home)) : [{ queue: filter.queue }];
  if (queues.length > 2 * limit) queues = await leadingQueues();
  const selects = [
    ...(state === 'blocked' ? select('intake', filter.queue) : []),
    ...queues.flatMap(({ queue }) => select(home, queue)),
  ];
  const marks = new Map<number, Mark>();
  for (const chunk of chunksByWeight(selects, 100)) {
    for (const mark of await reader.rows<Mark>(join(chunk, ' UNION ALL '))) marks.set(mark.id, mark);
  }
  return firstPage([...marks.values()]);
}
