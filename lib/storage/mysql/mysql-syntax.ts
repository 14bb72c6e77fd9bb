import { chunksByWeight } from '../../support/collections.js';
import { type OnConflict, raw, sql, type SqlValue, type Syntax, table } from '../sql.js';

/** The size that inserts are split at, unless the server's `max_allowed_packet` calls for less. */
const INSERT_BYTES = 4_000_000;

/**
 * Text goes in base64 unless it is a plain word, so that no `sql_mode`, character set or query formatter on a user's
 * connection can change what it means. Either way it is binary like the columns, or MariaDB would sort to compare them.
 */
export function literal(value: SqlValue): string {
  if (typeof value !== 'string') return value === null ? 'NULL' : String(value);
  return /^[\w.,-]+$/.test(value) ? `_binary'${value}'` : `FROM_BASE64('${Buffer.from(value).toString('base64')}')`;
}

const listOf = (values: readonly SqlValue[]): string => `(${values.map(literal).join(',')})`;

export function mysqlSyntax(maxPacketBytes: () => number = () => Infinity): Syntax {
  return {
    table: (name) => `solid_queue_${name}`,
    // UNIX_TIMESTAMP would go through the session's time zone, in which an hour repeats each autumn.
    now: "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000)",
    forUpdate: 'FOR UPDATE',
    skipLocked: 'FOR UPDATE SKIP LOCKED',
    databaseName: sql`DATABASE()`,
    among: (values) => raw(`IN ${listOf(values.length > 0 ? values : [null])}`),
    groupsByHopping: true,
    tableExists: (name) =>
      sql`SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'solid_queue_${raw(name)}'`,
    insert: (name, rows, onConflict) => {
      const columns = Object.keys(rows[0]!);
      const tuples = rows.map((row) => listOf(columns.map((column) => row[column] ?? null)));
      const max = Math.min(INSERT_BYTES, maxPacketBytes() / 4);
      return chunksByWeight(tuples, max, (tuple) => tuple.length + 1)
        .flatMap((chunk) =>
          chunk.length > 1 && chunk.at(-1)!.length > max ? [chunk.slice(0, -1), chunk.slice(-1)] : [chunk],
        )
        .map(
          (chunk) =>
            sql`INSERT INTO ${table(name)} ${raw(`(${columns.join(', ')}) VALUES ${chunk.join(',')}${onDuplicate(onConflict)}`)}`,
        );
    },
  };
}

/** INSERT IGNORE would take a shared lock on the row that it meets, and two holders of one deadlock on upgrading it. */
function onDuplicate(onConflict: OnConflict | undefined): string {
  if (!onConflict) return '';
  const assignments = onConflict.update.map((column) => `${column} = VALUES(${column})`).join(', ');
  return ` ON DUPLICATE KEY UPDATE ${assignments || `${onConflict.key[0]} = ${onConflict.key[0]}`}`;
}
