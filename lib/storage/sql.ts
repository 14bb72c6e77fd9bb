export type SqlValue = string | number | null;

export type Table =
  | 'meta'
  | 'jobs'
  | 'details'
  | 'scheduled'
  | 'intake'
  | 'blocked'
  | 'ready'
  | 'claims'
  | 'finished'
  | 'limits'
  | 'slots'
  | 'stripes'
  | 'unique_keys'
  | 'batches'
  | 'batch_members'
  | 'recurring'
  | 'pauses'
  | 'processes'
  | 'throughput';

export type Row = Readonly<Record<string, SqlValue>>;

/** Rows of one insert. All have the same columns, and no two are alike. */
export type Rows = readonly Row[];

/** What an insert does where a row with the same `key` exists: set the `update` columns, or, with none, nothing. */
export interface OnConflict {
  key: readonly string[];
  update: readonly string[];
}

/** The few pieces of SQL that differ among databases. */
export interface Syntax {
  table(name: Table): string;
  /** The database's clock, in whole milliseconds since 1970. */
  readonly now: string;
  readonly forUpdate: string;
  readonly skipLocked: string;
  /** An expression that tells this database from a copy of it on the same server. */
  readonly databaseName: Sql;
  /** Follows a column: it is one of `values`, which may be none. */
  among(values: readonly (string | number)[]): Sql;
  /** Whether GROUP BY hops through an index, rather than reading every row of each group. */
  readonly groupsByHopping: boolean;
  /** Selects a row if the table exists. */
  tableExists(table: Table): Sql;
  insert(table: Table, rows: Rows, onConflict?: OnConflict): Sql[];
}

type Part = SqlValue | Sql | ((syntax: Syntax) => Sql);

/** A statement or a part of one, for any database. Values stay apart from the text until a dialect binds them. */
export class Sql {
  constructor(
    private readonly texts: readonly string[],
    private readonly parts: readonly Part[] = [],
  ) {}

  /** `bind` returns what stands for a value in the text: a placeholder or an escaped literal. */
  render(syntax: Syntax, bind: (value: SqlValue) => string): string {
    return this.texts.reduce((text, next, index) => {
      const given = this.parts[index - 1] ?? null;
      const part = typeof given === 'function' ? given(syntax) : given;
      return text + (part instanceof Sql ? part.render(syntax, bind) : bind(part)) + next;
    });
  }
}

export function sql(texts: TemplateStringsArray, ...parts: Part[]): Sql {
  return new Sql(texts, parts);
}

/** Text from this package's own source, never a user's. */
export function raw(text: string): Sql {
  return new Sql([text]);
}

export function join(parts: readonly Part[], separator: string): Sql {
  return new Sql(['', ...parts.map((_, index) => (index < parts.length - 1 ? separator : ''))], parts);
}

export const table = (name: Table): Sql => sql`${(syntax) => raw(syntax.table(name))}`;
export const among = (values: readonly (string | number)[]): Sql => sql`${(syntax) => syntax.among(values)}`;
export const COMMIT = raw('COMMIT');
export const NOW = sql`${(syntax) => raw(syntax.now)}`;
export const FOR_UPDATE = sql`${(syntax) => raw(syntax.forUpdate)}`;
export const SKIP_LOCKED = sql`${(syntax) => raw(syntax.skipLocked)}`;

/** Joins the conditions that are given. */
export function allOf(...conditions: (Sql | false | undefined)[]): Sql {
  const given = conditions.filter((condition) => condition instanceof Sql);
  return given.length > 0 ? join(given, ' AND ') : sql`1 = 1`;
}

/** The standard `ON CONFLICT` clause, for the databases that have it. */
export function onConflictClause(onConflict: OnConflict | undefined): Sql {
  if (!onConflict) return raw('');
  const assignments = onConflict.update.map((column) => `${column} = excluded.${column}`).join(', ');
  return raw(`ON CONFLICT (${onConflict.key.join(', ')}) DO ${assignments ? `UPDATE SET ${assignments}` : 'NOTHING'}`);
}

/** Selects, in no order, the distinct `queue`s of a table whose index starts with that column, at one lookup each. */
export function queuesIn(name: Table): Sql {
  const grouping = sql`SELECT queue FROM ${table(name)} GROUP BY queue`;
  // Backwards, because deleted rows lie at the start of each queue.
  const hopping = sql`WITH RECURSIVE hops (queue) AS (
      SELECT (SELECT queue FROM ${table(name)} ORDER BY queue DESC LIMIT 1)
      UNION ALL
      SELECT (SELECT t.queue FROM ${table(name)} t WHERE t.queue < hops.queue ORDER BY t.queue DESC LIMIT 1)
      FROM hops WHERE hops.queue IS NOT NULL
    ) SELECT queue FROM hops WHERE queue IS NOT NULL`;
  return sql`${(syntax) => (syntax.groupsByHopping ? grouping : hopping)}`;
}
