import { join, onConflictClause, raw, type Rows, type Sql, sql, type SqlValue, type Syntax, table } from '../sql.js';

export const POSTGRES_NOW = 'floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint';

/**
 * Queue tables swing between empty and huge faster than their statistics follow, and a plan made for an empty table
 * reads every row of a full one. These settings leave only index scans, in index order, and nested loops.
 */
export const PINNED_PLANS = ['seqscan', 'bitmapscan', 'sort', 'mergejoin', 'hashjoin', 'material']
  .map((method) => `enable_${method} = off`)
  .concat('jit = off');

/** `schema` has been checked to be a plain identifier. */
export function postgresSyntax(schema: string): Syntax {
  return {
    table: (name) => `"${schema}".${name}`,
    // A subquery is read once a statement, and can bound an index scan.
    now: `(SELECT ${POSTGRES_NOW})`,
    forUpdate: 'FOR UPDATE',
    skipLocked: 'FOR UPDATE SKIP LOCKED',
    databaseName: sql`current_database()`,
    among: (values) => sql`= ANY(${arrayLiteral(values)})`,
    groupsByHopping: false,
    tableExists: (name) => sql`SELECT 1 FROM pg_catalog.pg_tables WHERE schemaname = ${schema} AND tablename = ${name}`,
    insert: (name, rows, onConflict) => [
      sql`INSERT INTO ${table(name)} ${selectOf(rows)} ${onConflictClause(onConflict)}`,
    ],
  };
}

/** Sends each column as one array, or as one value where all rows agree, which is parsed far faster than row by row. */
function selectOf(rows: Rows): Sql {
  const names = Object.keys(rows[0]!);
  const columns = names.map((name) => {
    const values = rows.map((row) => row[name] ?? null);
    const sample = values.find((value) => value !== null);
    if (sample === undefined) return sql`NULL`;
    const type = raw(typeof sample === 'number' ? 'bigint' : 'text');
    return values.every((value) => value === sample)
      ? sql`${sample}::${type}`
      : sql`unnest(${arrayLiteral(values)}::${type}[])`;
  });
  return sql`(${raw(names.join(', '))}) SELECT ${join(columns, ', ')}`;
}

function arrayLiteral(values: readonly SqlValue[]): string {
  const elements = values.map((value) =>
    typeof value === 'string' ? `"${value.replaceAll('\\', '\\\\').replaceAll('"', '\\"')}"` : String(value),
  );
  return `{${elements.join(',')}}`;
}

/** Ends the header of a hot function, whose plans are made once a connection and then kept. */
export const PINNED_FUNCTION = ['LANGUAGE plpgsql', 'plan_cache_mode = force_generic_plan', ...PINNED_PLANS].join(
  ' SET ',
);
