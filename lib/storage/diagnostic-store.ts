import type { DataSource } from 'typeorm';
import type { Database } from './database.js';
import { openDialect } from './open-dialect.js';
import { installedSchema, migrationStatements } from './schema.js';
import { Session } from './session.js';
import { type Sql, sql } from './sql.js';

/** A session that keeps the database from cleaning up old rows. Its query is never read: that may hold anyone's data. */
export interface OpenTransaction {
  pid: number;
  application: string;
  /** Null where this role may not see it. */
  ageMs: number | null;
  /** How many transactions have begun since its snapshot, where the database says. */
  behind: number | null;
}

/** By dialect. SQLite has no sessions to list. */
const OPEN_TRANSACTIONS: Record<string, Sql> = {
  // A snapshot holds back only its own database, but a write or a standby holds back all of them.
  PostgreSQL: sql`SELECT pid, application_name AS application,
      floor(extract(epoch FROM clock_timestamp() - xact_start) * 1000) AS "ageMs",
      GREATEST(age(backend_xmin), age(backend_xid)) AS behind
    FROM pg_catalog.pg_stat_activity
    WHERE pid <> pg_backend_pid() AND usesysid IS NOT NULL
      AND (backend_xid IS NOT NULL OR (backend_xmin IS NOT NULL AND COALESCE(datname = current_database(), true)))`,
  MySQL: sql`SELECT t.trx_mysql_thread_id AS pid, p.user AS application,
      TIMESTAMPDIFF(SECOND, t.trx_started, NOW()) * 1000 AS ageMs, NULL AS behind
    FROM information_schema.innodb_trx t JOIN information_schema.processlist p ON p.id = t.trx_mysql_thread_id
    WHERE p.id <> CONNECTION_ID()`,
};

/** Oldest first. Undefined for a database that has no such list. */
export async function readOpenTransactions(database: Database): Promise<OpenTransaction[] | undefined> {
  const statement = OPEN_TRANSACTIONS[(await database.open()).dialect.name];
  const rows = statement && (await database.query<OpenTransaction>('call', statement));
  return rows?.sort((a, b) => (b.behind ?? 0) - (a.behind ?? 0) || (b.ageMs ?? 0) - (a.ageMs ?? 0));
}

/** The installed version, and the statements that a migration would run. It only reads. */
export async function readPendingMigration(
  dataSource: DataSource,
  schema: string,
): Promise<{ version: number; statements: string[] }> {
  const dialect = await openDialect(dataSource, schema);
  try {
    const connection = await dialect.connect('call');
    const installed = await installedSchema(new Session(connection, dialect)).finally(() => connection.release(true));
    const version = installed?.version ?? 0;
    return { version, statements: migrationStatements(dialect, version) };
  } finally {
    await dialect.close();
  }
}
