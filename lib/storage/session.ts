import type { Connection, Dialect } from './dialect.js';
import { COMMIT, NOW, type OnConflict, type Rows, type Sql, sql, type Table } from './sql.js';

/** Anything that can answer a query. */
export interface Reader {
  rows<Row>(statement: Sql): Promise<Row[]>;
}

/** One connection, for as long as one piece of work needs it. */
export class Session implements Reader {
  constructor(
    private readonly connection: Connection & { begin?(): Promise<void> },
    readonly dialect: Dialect,
  ) {}

  async rows<Row>(statement: Sql): Promise<Row[]> {
    return (await this.connection.run(statement)).rows as Row[];
  }

  /** Returns how many rows the write matched. */
  async execute(statement: Sql): Promise<number> {
    return (await this.connection.run(statement)).count;
  }

  async insert(table: Table, rows: Rows, onConflict?: OnConflict): Promise<void> {
    if (rows.length === 0) return;
    for (const statement of this.dialect.syntax.insert(table, rows, onConflict)) await this.connection.run(statement);
  }

  /** Inserts rows, or replaces the given columns of those whose `key` exists. */
  upsert(table: Table, key: readonly string[], rows: Rows): Promise<void> {
    return this.insert(table, rows, {
      key,
      update: Object.keys(rows[0] ?? {}).filter((column) => !key.includes(column)),
    });
  }

  /** Runs `work` in a transaction: a new one, unless this session is inside a user's. */
  async atomically<T>(work: () => Promise<T>): Promise<T> {
    if (!this.connection.begin) return work();
    await this.connection.begin();
    const result = await work();
    await this.connection.run(COMMIT);
    return result;
  }
}

export async function scalar<Value>(reader: Reader, expression: Sql): Promise<Value> {
  const [row] = await reader.rows<{ value: Value }>(sql`SELECT ${expression} AS value`);
  return row!.value;
}

export function databaseTime(reader: Reader): Promise<number> {
  return scalar<number>(reader, NOW);
}

export function millisecondsUntil(reader: Reader, time: Sql): Promise<number | null> {
  return scalar<number | null>(reader, sql`${time} - ${NOW}`);
}
