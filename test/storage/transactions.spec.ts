import { beforeEach, expect, test } from '@jest/globals';
import { writeJobs } from '../../lib/storage/enqueue-store.js';
import { Effects } from '../../lib/storage/placement.js';
import { sql, table } from '../../lib/storage/sql.js';
import { createDatabase, needs, type TestDatabase } from '../support/index.js';
import { job, openStore, openTransaction, type Store, times } from './support.js';

for (const kind of ['postgres', 'mysql', 'sqlite'] as const) {
  needs(kind).describe(`a user's transaction (${kind})`, () => {
    let database: TestDatabase;
    let store: Store;
    beforeEach(async () => {
      database = await createDatabase(kind);
      store = await openStore(database);
    });

    const storedRows = async () => [
      (await store.reader.rows(sql`SELECT id FROM ${table('jobs')}`)).length,
      (await store.reader.rows(sql`SELECT id FROM ${table('ready')}`)).length,
    ];

    test('shows its jobs when it commits, and none if it rolls back', async () => {
      const runner = await openTransaction(store);
      await store.addWithin(runner, job());
      await runner.rollbackTransaction();
      await runner.startTransaction();
      const ids = await store.addWithin(runner, job());
      expect(await store.claimIds(5)).toEqual([]);
      await runner.commitTransaction();
      expect(await store.claimIds(5)).toEqual(ids);
    });

    test('takes many adds at once', async () => {
      const runner = await openTransaction(store);
      const ids = await Promise.all(times(30, (key) => store.addWithin(runner, job({}, { unique: { key } }))));
      await runner.commitTransaction();
      expect(await store.claimIds(99)).toEqual(ids.flat());
    });

    test('cannot commit the writes of work that failed halfway', async () => {
      const runner = await openTransaction(store);
      const failing = store.database.join(runner, async (session) => {
        await writeJobs(session, [job()], new Effects());
        await session.execute(sql`INSERT INTO ${table('pauses')} (queue) VALUES (NULL)`);
      });
      const error = await failing.catch((error) => error);
      await runner.commitTransaction();

      expect(store.database.isDataError(error)).toBe(true);
      expect(await storedRows()).toEqual([0, 0]);
    });

    test('leaves no half of a job when it rolls back during an add', async () => {
      const runner = await openTransaction(store);
      let rollingBack;
      await store.database.join(runner, async (session) => {
        await session.rows(sql`SELECT 1`);
        rollingBack = runner.rollbackTransaction();
        await writeJobs(session, [job({}, { unique: { key: 1 } })], new Effects());
      });
      await rollingBack;
      expect(await storedRows()).toEqual([0, 0]);
    });

    test('never has an id that another job gets, and ids rise in call order', async () => {
      const runner = await openTransaction(store);
      const ids = await store.addWithin(runner, job(), job());
      await runner.rollbackTransaction();
      const other = await openStore(database);
      for (const adder of [store, other, store]) ids.push(...(await adder.add(job(), job())));
      expect(ids).toEqual([...new Set(ids)].sort((a, b) => a - b));
    });
  });
}
