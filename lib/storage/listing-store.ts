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

interface PageRequest {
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
    : new StateListing(state, filter, page).read(reader);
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

/** Pages through one state's table by its index, which starts with the queue, and merges the queues' pages. */
class StateListing {
  private readonly newestFirst: boolean;
  private readonly home: Table;
  /** What orders the jobs before their ids do. */
  private readonly column: string | undefined;

  constructor(
    private readonly state: Exclude<JobState, 'running'>,
    private readonly filter: JobFilter,
    private readonly page: PageRequest,
  ) {
    this.newestFirst = isFinished(state);
    this.home = isFinished(state) ? 'finished' : state;
    this.column = isFinished(state)
      ? 't.finished_at'
      : { ready: 't.priority', scheduled: 't.run_at', blocked: undefined }[state];
  }

  async read(reader: Reader): Promise<Mark[]> {
    const selects = (await this.queues(reader)).flatMap(({ queue }) => this.selects(this.home, queue));
    if (this.state === 'blocked') selects.unshift(...this.selects('intake', this.filter.queue));
    const marks = new Map<number, Mark>();
    for (const chunk of chunksByWeight(selects, 100)) {
      for (const mark of await reader.rows<Mark>(join(chunk, ' UNION ALL '))) marks.set(mark.id, mark);
    }
    return this.firstPage([...marks.values()]);
  }

  private async queues(reader: Reader): Promise<{ queue: string }[]> {
    if (this.filter.queue !== undefined) return [{ queue: this.filter.queue }];
    const all = await reader.rows<{ queue: string }>(queuesIn(this.home));
    if (all.length <= 2 * this.page.limit) return all;
    // A page holds jobs of at most `limit` queues: those whose first matches come first.
    const heads = await reader.rows<Mark & { queue: string }>(
      sql`SELECT queue, ${this.firstMatch(this.sort)} AS sort, ${this.firstMatch(sql`t.id`)} AS id FROM (${queuesIn(this.home)}) q`,
    );
    return this.firstPage(heads.filter(({ id }) => id !== null));
  }

  private selects(name: Table, queue: string | undefined): Sql[] {
    return this.ranges().map(
      (range) => sql`SELECT * FROM (SELECT ${this.sort} AS sort, t.id FROM ${table(name)} t
        WHERE ${allOf(queue !== undefined && sql`t.queue = ${queue}`, range)} ORDER BY ${this.order} LIMIT ${this.page.limit}) page`,
    );
  }

  /** A value of the first matching job of the queue `q`. */
  private firstMatch(value: Sql): Sql {
    const indexPrefix = raw(this.newestFirst ? 't.queue DESC, t.state DESC' : 't.queue');
    const heads = this.ranges().map(
      (range) =>
        sql`(SELECT ${value} FROM ${table(this.home)} t WHERE t.queue = q.queue AND ${range} ORDER BY ${indexPrefix}, ${this.order} LIMIT 1)`,
    );
    return sql`COALESCE(${join([...heads, null], ', ')})`;
  }

  /** The matching jobs after the cursor, as plain ranges, since not every database seeks by a row comparison. */
  private ranges(): Sql[] {
    const { after, newestId } = this.page;
    const conditions = jobConditions(this.filter);
    const matches = allOf(
      this.newestFirst && sql`t.state = ${this.state}`,
      // The sum keeps the planner from taking this for a range to scan.
      newestId !== undefined && sql`t.id + 0 <= ${newestId}`,
      conditions.length > 0 &&
        sql`(SELECT 1 FROM ${table('jobs')} j WHERE j.id = t.id AND ${allOf(...conditions)}) IS NOT NULL`,
    );
    if (!after) return [matches];
    const beyond = raw(this.newestFirst ? '<' : '>');
    const laterId = allOf(sql`t.id ${beyond} ${after.id}`, matches);
    if (!this.column) return [laterId];
    return [
      allOf(sql`${this.sort} = ${after.sort}`, laterId),
      allOf(sql`${this.sort} ${beyond} ${after.sort}`, matches),
    ];
  }

  private get sort(): Sql {
    return raw(this.column ?? '0');
  }

  private get order(): Sql {
    const direction = this.newestFirst ? ' DESC' : '';
    return raw(`${this.column ? `${this.column}${direction}, ` : ''}t.id${direction}`);
  }

  private firstPage<Item extends Mark>(marks: Item[]): Item[] {
    return marks
      .sort((a, b) => (a.sort - b.sort || a.id - b.id) * (this.newestFirst ? -1 : 1))
      .slice(0, this.page.limit);
  }
}
