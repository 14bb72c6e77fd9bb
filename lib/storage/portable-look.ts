import { chunksByWeight } from '../support/collections.js';
import type { ClaimSource, Position } from './dialect.js';
import { databaseTime, type Reader } from './session.js';
import { allOf, join, NOW, type Sql, sql, table } from './sql.js';

// The reads of a portable claim. None locks anything, and each serves many sources at once.

/** The tables that a claim searches, each tied to one index so that no statistics can make it read every row. */
export interface ClaimIndexes {
  readyInOrder: Sql;
  readyByName: Sql;
  scheduledByTime: Sql;
}

/** What is known of one source. */
export interface Prospect {
  source: ClaimSource;
  dueAt: number | null;
  /** The names that may have ready jobs. A null stands for every name. */
  names: readonly (string | null)[];
  /** Where its next read starts. */
  after: Position | null;
}

export interface Candidate extends Position {
  size: number;
  ready_at: number;
}

/** A wish for a prospect's next `limit` jobs. */
interface Read {
  prospect: Prospect;
  limit: number;
}

/** SQLite allows 500 in a UNION. */
const SELECTS_PER_UNION = 200;

export const namesOf = (source: ClaimSource): Prospect['names'] => source.names ?? [null];
const unionOf = (selects: readonly Sql[]): Sql => join(selects, ' UNION ALL ');

export class PortableLook {
  constructor(
    private readonly reader: Reader,
    private readonly indexes: ClaimIndexes,
  ) {}

  /** Leaves out paused queues, and everything if the process is not registered. */
  async survey(
    processId: string,
    sources: readonly ClaimSource[],
  ): Promise<{ now: number; prospects: Map<ClaimSource, Prospect> }> {
    const { readyInOrder, readyByName } = this.indexes;
    const pairs = sources.flatMap((source) => namesOf(source).map((name) => ({ source, name })));
    const prospects = new Map<ClaimSource, Prospect & { names: (string | null)[] }>();
    let now: number | undefined;
    for (const chunk of chunksByWeight(pairs, SELECTS_PER_UNION)) {
      const wanted = chunk.map(
        ({ source, name }, index) =>
          sql`SELECT ${index} AS pair, ${source.queue} AS of_queue, ${name} AS of_name, ${source.after ? 1 : 0} AS resumes`,
      );
      // A scan that resumes does so to avoid the head, where an old snapshot leaves dead entries.
      const rows = await this.reader.rows<Record<'pair' | 'clock' | 'is_open' | 'has_ready' | 'due_at', number>>(
        sql`SELECT pair, ${NOW} AS clock, ${this.nextDueAt(sql`of_queue`)} AS due_at,
            (SELECT 1 FROM ${table('processes')} WHERE id = ${processId})
              AND (SELECT 1 FROM ${table('pauses')} WHERE queue = of_queue) IS NULL AS is_open,
            CASE WHEN resumes = 1 THEN 1
              WHEN of_name IS NULL THEN (SELECT 1 FROM ${readyInOrder} WHERE queue = of_queue LIMIT 1)
              ELSE (SELECT 1 FROM ${readyByName} WHERE queue = of_queue AND name = of_name LIMIT 1) END AS has_ready
          FROM (${unionOf(wanted)}) wanted`,
      );
      now = rows[0]!.clock;
      for (const row of rows.filter(({ is_open }) => is_open)) {
        const { source, name } = chunk[row.pair]!;
        if (!prospects.has(source))
          prospects.set(source, { source, dueAt: row.due_at, names: [], after: source.after });
        if (row.has_ready) prospects.get(source)!.names.push(name);
      }
    }
    return { now: now ?? (await databaseTime(this.reader)), prospects };
  }

  nextDueAt(queue: Sql): Sql {
    return sql`(SELECT run_at FROM ${this.indexes.scheduledByTime} WHERE queue = ${queue} ORDER BY queue, run_at LIMIT 1)`;
  }

  /** Sends back to the head each prospect that would resume past a more urgent job. */
  async rewindForUrgentJobs(prospects: readonly Prospect[]): Promise<void> {
    for (const chunk of chunksByWeight(
      prospects.filter(({ after }) => after),
      SELECTS_PER_UNION,
    )) {
      const checks = chunk.map(
        ({ source, after }, index) => sql`SELECT * FROM (SELECT ${index} AS tag FROM ${this.indexes.readyInOrder}
          WHERE queue = ${source.queue} AND priority < ${after!.priority} LIMIT 1) urgent`,
      );
      for (const { tag } of await this.reader.rows<{ tag: number }>(unionOf(checks))) chunk[tag]!.after = null;
    }
  }

  /** The next jobs of each prospect, in order. */
  async candidates(reads: readonly Read[]): Promise<Map<Prospect, Candidate[]>> {
    const found = reads.map((): Candidate[] => []);
    const parts = reads.flatMap((read, tag) =>
      chunksByWeight(read.prospect.names, SELECTS_PER_UNION).map((names) => ({ read, tag, names })),
    );
    for (const chunk of chunksByWeight(parts, SELECTS_PER_UNION, ({ names }) => names.length)) {
      const selects = chunk.map(({ read, tag, names }) => {
        const heads = names.map((name) => this.headOf(read, tag, name));
        return heads.length === 1
          ? heads[0]!
          : sql`${unionOf(heads.map(wrap))} ORDER BY priority, id LIMIT ${read.limit}`;
      });
      const statement = selects.length === 1 ? selects[0]! : unionOf(selects.map(wrap));
      for (const row of await this.reader.rows<Candidate & { tag: number }>(statement)) found[row.tag]!.push(row);
    }
    const inOrder = (a: Position, b: Position): number => a.priority - b.priority || a.id - b.id;
    return new Map(reads.map(({ prospect, limit }, tag) => [prospect, found[tag]!.sort(inOrder).slice(0, limit)]));
  }

  private headOf({ prospect: { source, after }, limit }: Read, tag: number, name: string | null): Sql {
    const { readyInOrder, readyByName } = this.indexes;
    const beyond = !!after && sql`priority >= ${after.priority} AND (priority > ${after.priority} OR id > ${after.id})`;
    // Asked again, or a job added after a pause could be taken on the strength of a survey made before it.
    const open = sql`(SELECT 1 FROM ${table('pauses')} p WHERE p.queue = ${source.queue}) IS NULL`;
    return sql`SELECT ${tag} AS tag, priority, id, size, ready_at FROM ${name === null ? readyInOrder : readyByName}
      WHERE ${allOf(sql`queue = ${source.queue}`, name !== null && sql`name = ${name}`, beyond, open)} ORDER BY priority, id LIMIT ${limit}`;
  }
}

/** Lets a select with a LIMIT stand in a UNION. */
function wrap(select: Sql): Sql {
  return sql`SELECT * FROM (${select}) head`;
}
