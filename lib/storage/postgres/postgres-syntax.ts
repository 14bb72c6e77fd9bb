import { onConflictClause, raw, skipScanOfQueues, sql, type Syntax, table } from '../sql.js';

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
    queuesIn: skipScanOfQueues,
    tableExists: (name) => sql`SELECT 1 FROM pg_catalog.pg_tables WHERE schemaname = ${schema} AND tablename = ${name}`,
    insert: (name, rows, onConflict) => {
      const columns = raw(Object.keys(rows[0]!).join(', '));
      const source = sql`json_populate_recordset(NULL::${table(name)}, ${JSON.stringify(rows)})`;
      return [
        sql`INSERT INTO ${table(name)} (${columns}) SELECT ${columns} FROM ${source} ${onConflictClause(onConflict)}`,
      ];
    },
  };
}

function arrayLiteral(values: readonly (string | number)[]): string {
  return `{${values.map((value) => (typeof value === 'number' ? value : `"${value.replace(/["\\]/g, '\\$&')}"`)).join(',')}}`;
}

/** Ends the header of a hot function, whose plans are made once a connection and then kept. */
export const PINNED_FUNCTION = ['LANGUAGE plpgsql', 'plan_cache_mode = force_generic_plan', ...PINNED_PLANS].join(
  ' SET ',
);
