import { randomBytes } from 'node:crypto';
import { expect, jest, test } from '@jest/globals';
import { DataSource, EntitySchema } from 'typeorm';
import { openDialect } from '../../lib/storage/open-dialect.js';
import { ensureSchema, migrationStatements } from '../../lib/storage/schema.js';
import { sql, table } from '../../lib/storage/sql.js';
import { captureLogs, createDatabase, describeEachDatabase, needs, onCleanup, TestDatabase } from '../support/index.js';
import { job, openStore, Store, times } from './support.js';

async function unopened(database: TestDatabase, migrate: boolean) {
  const store = new Store(await database.connect(), migrate);
  onCleanup(() => store.database.close());
  return store;
}

async function expectWorking(store: Store) {
  const ids = await store.add(job({}, { unique: { key: 1 } }));
  const { jobs } = await store.claim(1);
  await store.settle(jobs);
  expect((await store.read(ids[0])).state).toBe('completed');
}

describeEachDatabase('the schema', (kind) => {
  needs(kind).test('C13: is made once by ten that race', async () => {
    const logs = captureLogs();
    const database = await createDatabase(kind);
    const stores = await Promise.all(times(10, () => unopened(database, true)));
    const opened = await Promise.all(stores.map((store) => store.database.open()));

    expect(new Set(opened.map(({ installation }) => installation)).size).toBe(1);
    expect(logs.matching('schema.migrated')).toHaveLength(1);
  });

  needs(kind).test('is finished after crashes anywhere in a migration', async () => {
    const database = await createDatabase(kind);
    const dialect = await openDialect(await database.connect(), 'solid_queue');
    onCleanup(() => dialect.close());
    const statements = dialect.migrations[0];
    const migrations = jest.replaceProperty(dialect as any, 'migrations', []);
    for (const done of [1, 2, 3, statements.length >> 1, statements.length]) {
      migrations.replaceValue([[...statements.slice(0, done), 'the connection is dropped here']]);
      await expect(ensureSchema(dialect, true)).rejects.toMatchObject({ message: expect.stringMatching(/syntax/) });
      await expect(ensureSchema(dialect, false)).rejects.toThrow('are missing');
    }

    const store = await openStore(database);
    expect(await store.reader.rows(sql`SELECT version FROM ${table('meta')}`)).toEqual([{ version: 1 }]);
    await expectWorking(store);
  });

  test('can be applied from its printed statements', async () => {
    const database = await createDatabase(kind);
    const store = await unopened(database, false);
    await expect(store.database.open()).rejects.toThrow('npx solid-queue migrate');

    const dialect = await openDialect(store.dataSource, 'solid_queue');
    await dialect.close();
    for (const statement of migrationStatements(dialect, 0)) await database.query(statement);
    await expectWorking(await store.register());
  });

  test('of a newer release is accepted while it is compatible', async () => {
    const database = await createDatabase(kind);
    const store = await openStore(database);
    await store.database.query('call', sql`UPDATE ${table('meta')} SET version = version + 1`);
    await expectWorking(await openStore(database));

    await store.database.query('call', sql`UPDATE ${table('meta')} SET compatible_from = version`);
    await expect(openStore(database)).rejects.toThrow('Upgrade nestjs-solid-queue');
  });

  test("is left alone by the app's synchronize and migration generator", async () => {
    const database = await createDatabase(kind);
    const store = await openStore(database);
    const ids = await store.add(job());
    const entities = [new EntitySchema({ name: 'account', columns: { id: { type: Number, primary: true } } })];
    const app = await database.connect({ entities, synchronize: true });

    expect((await app.driver.createSchemaBuilder().log()).upQueries).toEqual([]);
    expect(await store.claimIds(1)).toEqual(ids);
  });
});

describeEachDatabase(
  "Rails's tables of the same names",
  (kind) => {
    test('are refused, not adopted', async () => {
      const database = await createDatabase(kind);
      await database.query('CREATE TABLE solid_queue_jobs (id int PRIMARY KEY, class_name text)');
      await expect(openStore(database)).rejects.toThrow('solid_queue_jobs belongs to another program');
    });
  },
  ['mysql', 'sqlite'],
);

for (const kind of ['postgres', 'mysql'] as const) {
  needs(kind).test(`a current schema needs no DDL rights (${kind})`, async () => {
    const database = await createDatabase(kind);
    await openStore(database);
    const url = new URL(database.url);
    const user = (url.username = `user_${randomBytes(4).toString('hex')}`);
    const grants = {
      postgres: [
        `CREATE USER ${user}`,
        `GRANT USAGE ON SCHEMA solid_queue TO ${user}`,
        `GRANT USAGE ON ALL SEQUENCES IN SCHEMA solid_queue TO ${user}`,
        `GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA solid_queue TO ${user}`,
      ],
      mysql: [
        `CREATE USER ${user}@'127.0.0.1'`,
        `GRANT SELECT, INSERT, UPDATE, DELETE ON ${url.pathname.slice(1)}.* TO ${user}@'127.0.0.1'`,
      ],
    };
    for (const statement of grants[kind]) await database.query(statement);
    await expectWorking(await openStore(new TestDatabase(url.href)));
  });
}

test('any other database is refused, with those supported', async () => {
  await expect(openDialect({ options: { type: 'mssql' } } as DataSource, 'solid_queue')).rejects.toThrow(
    /"mssql".*"postgres", "mysql", "mariadb" and "better-sqlite3"/,
  );
});
