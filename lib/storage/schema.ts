import { hash } from 'node:crypto';
import { log } from '../support/log.js';
import type { Dialect, PooledConnection } from './dialect.js';
import { type Reader, Session } from './session.js';
import { raw, sql, type Table, table } from './sql.js';

/** For each migration, the oldest schema version whose code still works once it has run. */
const COMPATIBLE_FROM = [1];

export const SCHEMA_VERSION = COMPATIBLE_FROM.length;

interface InstalledSchema {
  version: number;
  compatible_from: number;
  installation: string;
  database_name: string;
}

async function hasTable(reader: Reader, name: Table): Promise<boolean> {
  return (await reader.rows(sql`${(syntax) => syntax.tableExists(name)}`)).length > 0;
}

export async function installedSchema(reader: Reader): Promise<InstalledSchema | undefined> {
  if (!(await hasTable(reader, 'meta'))) return undefined;
  const [installed] = await reader.rows<InstalledSchema>(
    sql`SELECT version, compatible_from, installation, ${(syntax) => syntax.databaseName} AS database_name FROM ${table('meta')}`,
  );
  return installed;
}

/** Why this code cannot use the schema, with the cure. */
export function schemaProblem(installed: InstalledSchema | undefined): string | undefined {
  const version = installed?.version ?? 0;
  if (version < SCHEMA_VERSION) {
    const found = version === 0 ? 'are missing' : `are at version ${version}, and version ${SCHEMA_VERSION} is needed`;
    return `Solid Queue's tables ${found}. Run \`npx solid-queue migrate\`, or boot once with \`migrate: true\`.`;
  }
  if (installed!.compatible_from <= SCHEMA_VERSION) return undefined;
  return `Solid Queue's tables are at version ${version}, too new for this release (version ${SCHEMA_VERSION}). Upgrade nestjs-solid-queue.`;
}

/** Every statement that takes a database from `version` to the current schema. */
export function migrationStatements(
  { migrations, syntax }: Pick<Dialect, 'migrations' | 'syntax'>,
  version: number,
): string[] {
  return migrations
    .map((statements, index) => [
      ...statements,
      `UPDATE ${syntax.table('meta')} SET version = ${index + 1}, compatible_from = ${COMPATIBLE_FROM[index]}`,
    ])
    .slice(version)
    .flat();
}

/** Migrates if that is allowed and needed, and returns the installation's identity. A current schema is only read. */
export function ensureSchema(dialect: Dialect, migrate: boolean): Promise<string> {
  return withBootSession(dialect, async (session, connection) => {
    let installed = await installedSchema(session);
    if (migrate && (installed?.version ?? 0) < SCHEMA_VERSION) {
      await dialect.whileMigrating(connection, () => runMigrations(session));
      installed = await installedSchema(session);
    }
    const problem = schemaProblem(installed);
    if (problem) throw new Error(problem);
    return identityOf(installed!);
  });
}

export function installationOf(dialect: Dialect): Promise<string | undefined> {
  return withBootSession(dialect, async (session) => {
    const installed = await installedSchema(session);
    return installed && identityOf(installed);
  });
}

async function runMigrations(session: Session): Promise<void> {
  // Another process may have migrated while this one waited for the lock.
  const version = (await installedSchema(session))?.version ?? 0;
  if (version >= SCHEMA_VERSION) return;
  if (!(await hasTable(session, 'meta')) && (await hasTable(session, 'jobs'))) {
    throw new Error(
      `The table ${session.dialect.syntax.table('jobs')} belongs to another program, such as Rails's Solid Queue. Give this queue a \`dataSource\` with a database of its own.`,
    );
  }
  for (const statement of migrationStatements(session.dialect, version)) await session.execute(raw(statement));
  log.info('schema.migrated', `from version ${version} to ${SCHEMA_VERSION}`);
}

function identityOf({ installation, database_name }: InstalledSchema): string {
  return hash('sha256', `${installation} ${database_name}`).slice(0, 16);
}

/** A session with no statement deadline, since a migration, or the wait for one, may be long. */
async function withBootSession<T>(
  dialect: Dialect,
  work: (session: Session, connection: PooledConnection) => Promise<T>,
): Promise<T> {
  const connection = await dialect.connect('call');
  // Not kept for reuse: most processes need no connection of this lane again.
  return work(new Session(connection, dialect), connection).finally(() => connection.release(true));
}
