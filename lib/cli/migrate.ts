import { readPendingMigration } from '../storage/diagnostic-store.js';
import { SCHEMA_VERSION } from '../storage/schema.js';
import { type Connection, type ConnectionOptions, withConnection } from './connection.js';
import { type Report, withProgress } from './output.js';

export function migrate(options: ConnectionOptions & { print?: boolean }): Promise<Report> {
  return withConnection(options, options.print ? print : apply);
}

async function apply(connection: Connection): Promise<Report> {
  const { version: from } = await readPendingMigration(await connection.connect({ create: true }), connection.schema);
  await withProgress(
    connection.boot({ migrate: true }),
    () => 'Still migrating, or waiting for another process that is…',
  );
  const to = Math.max(from, SCHEMA_VERSION);
  return {
    json: { from, to },
    text: from === to ? `The tables are up to date, at version ${to}.` : `Migrated from version ${from} to ${to}.`,
  };
}

async function print(connection: Connection): Promise<Report> {
  // An empty database in memory stands in for a file that printing should not create.
  if (connection.isMissingFile) connection.target.options = { type: 'better-sqlite3', database: ':memory:' };
  const { version: from, statements } = await readPendingMigration(
    await connection.connect({ create: true }),
    connection.schema,
  );
  const to = Math.max(from, SCHEMA_VERSION);
  const heading = from === to ? `up to date, at version ${to}` : `from version ${from} to ${to}`;
  return {
    json: { from, to, statements },
    text: [`-- Solid Queue's tables: ${heading}.`, ...statements.map((statement) => `${statement};`)].join('\n\n'),
  };
}
