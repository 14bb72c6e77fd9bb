import { describe, expect, test } from '@jest/globals';
import { sql } from '../../lib/storage/sql.js';
import { bootApp } from '../support/app.js';
import { createDatabase, needs, sleep, startChild, TestDatabase } from '../support/index.js';
import { job, openStore, openTransaction, times } from './support.js';

needs('sqlite').describe('SQLite', () => {
  test('is in WAL mode, and syncs every commit of ours', async () => {
    const store = await openStore(await createDatabase('sqlite'));
    const settings = await store.database.transaction('call', (session) =>
      session.rows(sql`SELECT * FROM pragma_journal_mode, pragma_synchronous`),
    );
    expect(settings).toEqual([{ journal_mode: 'wal', synchronous: 2 }]);
  });

  test("keeps the app's own commits synced, unless the app has chosen otherwise", async () => {
    const synchronous = async (typeorm) => {
      const { dataSource, close } = await bootApp({ database: await createDatabase('sqlite'), typeorm });
      await dataSource.query('CREATE TABLE notes (text)');
      const [{ synchronous }] = await dataSource.query('PRAGMA synchronous');
      await close();
      return synchronous;
    };
    expect(await synchronous({})).toBe(2);
    expect(await synchronous({ prepareDatabase: (db) => db.pragma('synchronous = NORMAL') })).toBe(1);
  });

  test('serves several processes on one file, and busy ones starve no other', async () => {
    const database = await createDatabase('sqlite');
    const args = [JSON.stringify(database.options)];
    const children = await Promise.all(times(2, () => startChild('test/storage/sqlite-writer.ts', { args })));
    await Promise.all(children.map((child) => child.message('working')));
    const store = await openStore(database);
    for (let round = 0; round < 5; round++) {
      await store.add(job({ queue: 'mine' }));
      await store.dataSource.transaction((manager) => store.addWithin(manager.queryRunner, job({ queue: 'mine' })));
    }

    for (const child of children) child.send('stop');
    const ran = (await Promise.all(children.map((child) => child.message('ran')))).flatMap((message) => message.ran);
    expect(new Set(ran).size).toBe(ran.length);
    expect(await store.counts()).toMatchObject({ completed: ran.length, running: 0 });
    expect(await store.counts('mine')).toMatchObject({ ready: 10 });
  });

  test('gives up waiting for the lock when the queue closes', async () => {
    const store = await openStore(await createDatabase('sqlite'));
    await store.addWithin(await openTransaction(store), job());
    const adding = store.add(job()).catch((error) => error);
    await sleep(5);
    await store.database.close();
    expect((await adding).message).toContain('closed');
  });

  describe.each(['a file', 'memory'])('in %s', (where) => {
    // With no timeout, the app's connection fails at once where it would otherwise block.
    const open = async () =>
      openStore(where === 'memory' ? new TestDatabase('sqlite::memory:') : await createDatabase('sqlite'), {
        timeout: 0,
      });

    test("N6: waits for the app's transaction with the event loop free, and its rollback erases only its own job", async () => {
      const store = await open();
      const runner = await openTransaction(store);
      await store.addWithin(runner, job());
      const adding = store.add(job());
      expect(await Promise.race([adding, sleep(300, 'still waiting')])).toBe('still waiting');
      expect(await store.claimIds(5, [{ queue: 'empty' }])).toEqual([]);

      await runner.rollbackTransaction();
      const ids = await adding;
      expect(await store.claimIds(5)).toEqual(ids);
    });

    test('never has a transaction open when the app writes', async () => {
      const store = await open();
      await store.dataSource.query('CREATE TABLE visits (id integer PRIMARY KEY)');
      let visits = 0;
      const visit = () => store.dataSource.query('INSERT INTO visits VALUES (?)', [++visits]);
      await Promise.all(
        times(4, async (caller) => {
          for (let round = 0; round < 15; round++) {
            // Each add is started in the middle of a run of the app's own writes.
            const adding = store.add(job());
            for (let write = 0; write < 10; write++) await visit();
            await (caller % 2 ? adding : Promise.all([adding, sleep(0).then(visit)]));
          }
        }),
      );
      expect(await store.dataSource.query('SELECT COUNT(*) AS count FROM visits')).toEqual([{ count: visits }]);
      expect(await store.counts()).toMatchObject({ ready: 60 });
    });

    test('lets a transaction of the app read and then write', async () => {
      const store = await open();
      const runner = await openTransaction(store);
      await runner.query('SELECT * FROM solid_queue_jobs');
      const adding = store.add(job());
      for (let turn = 0; turn < 5; turn++) await new Promise(setImmediate);
      await store.addWithin(runner, job());
      await runner.commitTransaction();
      await adding;
      expect(await store.counts()).toMatchObject({ ready: 2 });
    });
  });
});
