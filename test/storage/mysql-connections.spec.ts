import { beforeAll, describe, expect, test } from '@jest/globals';
import { sql } from '../../lib/storage/sql.js';
import { createDatabase, needs, startMysql, startProxy, TestDatabase, until } from '../support/index.js';
import { job, ODD_TEXTS, openStore, openTransaction, Store, times } from './support.js';

async function expectWorking(store: Store) {
  const ids = await store.add(job());
  expect(await store.claimIds(1)).toEqual(ids);
}

needs('mysql').describe('connections to MySQL', () => {
  test("are independent of the app's driver options, SQL mode and time zone", async () => {
    const store = await openStore(await createDatabase('mysql'), { charset: 'latin1_swedish_ci', timezone: '+05:00' });
    // Set after TypeORM has connected, since it could not work with these itself.
    const hostile = { rowsAsArray: true, nestTables: true, namedPlaceholders: true, typeCast: () => 'changed' };
    const runner = await openTransaction(store);
    await runner.query("SET sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES,PIPES_AS_CONCAT', time_zone = '-08:00'");
    Object.assign((await runner.connect()).config, hostile);
    Object.assign(store.dataSource.options, { extra: hostile });

    const jobs = ODD_TEXTS.map((text) => job({ name: text, data: JSON.stringify(text) }, { unique: { key: text } }));
    const ids = await store.addWithin(runner, ...jobs);
    await runner.commitTransaction();
    const other = await new Store(store.dataSource).register();
    const claimed = await other.claim(99).finally(() => other.database.close());

    expect(claimed.jobs).toMatchObject(jobs.map(({ name, data }, index) => ({ id: ids[index], name, data })));
    expect(Math.abs(claimed.now - claimed.jobs[0].enqueuedAt)).toBeLessThan(60_000);
  });

  test('go to the primary under replication', async () => {
    const [primary, replica] = [await createDatabase('mysql'), await createDatabase('mysql')];
    const replication = { master: { url: primary.url }, slaves: [{ url: replica.url }] };
    await expectWorking(await openStore(replica, { url: undefined, replication } as any));
    expect(await primary.query('SELECT 1 FROM solid_queue_jobs')).toHaveLength(1);
  });

  test('are replaced after they are cut, and close while the server is silent', async () => {
    const proxy = await startProxy((await createDatabase('mysql')).url);
    const store = await openStore(new TestDatabase(proxy.url));
    await expectWorking(store);
    proxy.cut();
    await until(() => store.counts());
    await until(() => store.claim(1));
    await expectWorking(store);

    proxy.silence();
    const outcomes = Promise.allSettled(times(8, () => store.claim(1)));
    await store.database.close();
    expect((await outcomes).map(({ status }) => status)).toEqual(times(8, () => 'rejected'));
    proxy.cut();
  });

  test("keep a job's data out of their errors", async () => {
    const store = await openStore(await createDatabase('mysql'));
    const error = await store.add(job({ data: '123456', priority: 2 ** 40 })).catch((error) => error);
    expect(store.database.isDataError(error)).toBe(true);
    expect(JSON.stringify({ ...error, message: error.message })).not.toContain('123456');
  });

  test('refuse a server whose packets cannot hold a batch of keys', async () => {
    const server = await startMysql({ settings: { 'max-allowed-packet': '128K' } });
    await expect(openStore(new TestDatabase(server.url))).rejects.toThrow(/max_allowed_packet.*1 MiB.*131072/);
  });

  describe('that needs a password and TLS, has small packets and steps its ids', () => {
    let database: TestDatabase;
    beforeAll(async () => {
      const settings = { 'max-allowed-packet': '1M', 'auto-increment-increment': 3, 'auto-increment-offset': 2 };
      const server = await startMysql({ password: "p@ss'word", tls: true, settings });
      database = new TestDatabase(server.url, server.ca);
    });

    test('store a bulk larger than a packet, under the ids that they return', async () => {
      const store = await openStore(database);
      const jobs = times(40, (index) => job({ data: `"${'x'.repeat(index === 20 ? 720_000 : 80_000 + index)}"` }));
      const ids = await store.add(...jobs);
      expect((await store.claim(99)).jobs.map(({ id, size }) => [id, size])).toEqual(
        jobs.map(({ data }, index) => [ids[index], data.length]),
      );
      expect(await database.query('SELECT id FROM solid_queue_ids')).toEqual([]);
    });

    test("refuse a job larger than a packet, and spare the user's transaction", async () => {
      const store = await openStore(database);
      const runner = await openTransaction(store);
      const ids = await store.addWithin(runner, job());
      const error = await store.addWithin(runner, job(), job({ data: 'x'.repeat(1_200_000) })).catch((error) => error);
      await runner.commitTransaction();

      expect(error.message).toContain('max_allowed_packet of 1048576');
      expect(store.database.isDataError(error)).toBe(true);
      expect(await store.claimIds(9)).toEqual(ids);
    });

    test('work through a socket', async () => {
      const [{ path }] = await database.query('SELECT @@socket AS path');
      await database.query("CREATE USER local@localhost IDENTIFIED BY 'secret'");
      await database.query('GRANT ALL ON app.* TO local@localhost');
      const address = { url: undefined, ssl: undefined, socketPath: path, database: 'app' };
      await expectWorking(await openStore(database, { ...address, username: 'local', password: 'secret' } as any));
    });

    test('tell when the server is read-only', async () => {
      const store = await openStore(database);
      const isReadOnly = () => store.database.session('call', (session) => session.dialect.isReadOnly(session));
      expect(await isReadOnly()).toBe(false);
      await store.database.query('call', sql`SET GLOBAL read_only = 1`);
      expect(await isReadOnly()).toBe(true);
      await store.database.query('call', sql`SET GLOBAL read_only = 0`);
    });
  });
});
