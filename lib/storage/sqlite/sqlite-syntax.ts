import { onConflictClause, raw, sql, type Syntax, table } from '../sql.js';

/** Lists and rows are bound as one JSON value, so a statement's text, and its prepared form, is the same at any size. */
export function sqliteSyntax(): Syntax {
  return {
    table: (name) => `solid_queue_${name}`,
    now: "CAST(round(unixepoch('subsec') * 1000) AS INTEGER)",
    // A write transaction has the whole database to itself.
    forUpdate: '',
    skipLocked: '',
    databaseName: sql`(SELECT file FROM pragma_database_list WHERE name = 'main')`,
    among: (values) => sql`IN (SELECT value FROM json_each(${JSON.stringify(values)}))`,
    groupsByHopping: false,
    tableExists: (name) => sql`SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ${`solid_queue_${name}`}`,
    insert: (name, rows, onConflict) => {
      const columns = Object.keys(rows[0]!);
      const fields = raw(columns.map((_, index) => `value ->> ${index}`).join(', '));
      const tuples = JSON.stringify(rows.map((row) => columns.map((column) => row[column])));
      // Without a WHERE, the parser would take ON CONFLICT for the start of a join.
      return [
        sql`INSERT INTO ${table(name)} (${raw(columns.join(', '))})
          SELECT ${fields} FROM json_each(${tuples}) WHERE true ${onConflictClause(onConflict)}`,
      ];
    },
  };
}
