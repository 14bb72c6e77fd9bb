import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { DataSource, type DataSourceOptions } from 'typeorm';
import { onCleanup } from './cleanup.js';
import { has, type DatabaseKind } from './needs.js';
import { tempDirectory } from './resources.js';
import { shared } from './shared.js';

export class TestDatabase {
  /** For TypeORM. Plain JSON, so it can be handed to a child process. */
  readonly options: DataSourceOptions;
  private inspector?: Promise<DataSource>;

  /** `url` is a server's, a proxy's or a pooler's, or `sqlite:` and a path. `ca` turns TLS on. */
  constructor(
    readonly url: string,
    ca?: string,
  ) {
    const ssl = ca ? { ssl: { ca } } : {};
    this.options =
      this.kind === 'sqlite'
        ? { type: 'better-sqlite3', database: url.slice('sqlite:'.length) }
        : { type: this.kind, url, ...ssl };
  }

  get kind(): DatabaseKind {
    return this.url.split(':')[0] as DatabaseKind;
  }

  /** A new data source, destroyed after the test. */
  async connect(overrides: Partial<DataSourceOptions> = {}): Promise<DataSource> {
    const dataSource = new DataSource({ ...this.options, ...overrides } as DataSourceOptions);
    onCleanup(() => dataSource.isInitialized && dataSource.destroy());
    return dataSource.initialize();
  }

  /** Runs SQL beside the code under test, on a connection of its own. */
  async query<Row = any>(sql: string, parameters?: unknown[]): Promise<Row[]> {
    if (!this.inspector) {
      this.inspector = this.connect();
      onCleanup(() => (this.inspector = undefined));
    }
    return (await this.inspector).query(sql, parameters);
  }
}

/** A new, empty database on the run's shared server, dropped after the test. */
export async function createDatabase(kind: DatabaseKind = 'postgres'): Promise<TestDatabase> {
  if (kind === 'sqlite') return new TestDatabase(`sqlite:${join(tempDirectory(), 'app.sqlite3')}`);
  if (kind === 'postgres' && !has('postgres')) return emptyPglite();

  const serverUrl = await shared(kind);
  const name = `test_${randomBytes(6).toString('hex')}`;
  await administer(serverUrl, `CREATE DATABASE ${name}`);
  onCleanup(() => administer(serverUrl, `DROP DATABASE ${name}${kind === 'postgres' ? ' WITH (FORCE)' : ''}`));
  return new TestDatabase(new URL(`/${name}`, serverUrl).href);
}

/** PGlite has one database and takes seconds to start, so each Jest worker keeps one and empties it. */
async function emptyPglite(): Promise<TestDatabase> {
  const url = await shared(`pglite/${process.env.JEST_WORKER_ID}`);
  await administer(
    url,
    `DO $$ DECLARE name text; BEGIN
       FOR name IN SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema)' LOOP
         EXECUTE format('DROP SCHEMA %I CASCADE', name);
       END LOOP;
       CREATE SCHEMA public;
     END $$`,
  );
  return new TestDatabase(url);
}

async function administer(url: string, sql: string): Promise<void> {
  const dataSource = await new DataSource(new TestDatabase(url).options).initialize();
  await dataSource.query(sql).finally(() => dataSource.destroy());
}
