import { beforeEach, expect, jest, test } from '@jest/globals';
import { writeBatch } from '../../lib/storage/batch-store.js';
import { MoveStore } from '../../lib/storage/move-store.js';
import { Effects } from '../../lib/storage/placement.js';
import { pruneFinished } from '../../lib/storage/retention-store.js';
import { takeIn } from '../../lib/storage/slot-store.js';
import { sql } from '../../lib/storage/sql.js';
import { clearForStart } from '../../lib/storage/unique-store.js';
import { createDatabase, gate, needs, type TestDatabase, until } from '../support/index.js';
import { job, openStore, openTransaction, type Store, times } from './support.js';

const error = { name: 'Error', message: 'no', stack: '' };
const keyed = (key: string, queue = 'mail') =>
  job(
    { queue },
    { unique: { key, while: 'unfinished' }, concurrencyLimit: { key }, rateLimit: { key, max: 9, per: 1 } },
  );

needs('mysql').describe('locks on MySQL', () => {
  let database: TestDatabase;
  let store: Store;
  beforeEach(async () => {
    database = await createDatabase('mysql');
    store = await openStore(database);
  });

  /** Takes jobs of every kind through every table. Any wait for a lock fails it, at the statement's deadline. */
  async function runJobsOfEveryKind(count: number) {
    await store.add(...times(count, (index) => [job(), job({ delay: 1 }), keyed(`${count}.${index}`)]).flat());
    let left = count * 3;
    while (left > 0) {
      while (await takeIn(store.database));
      const { jobs } = await store.claim(100);
      await store.database.transaction('worker', (session) => clearForStart(session, jobs));
      const fresh = jobs.filter(({ attempts }) => attempts === 0);
      const retried = jobs.filter(({ attempts }) => attempts > 0);
      expect(await store.settle(fresh, { type: 'retrying', error, delay: 1 })).toEqual([]);
      expect(await store.settle(retried)).toEqual([]);
      left -= retried.length;
    }
    const everything = { state: 'completed', from: 0, until: Date.now() + 1000 } as const;
    expect(await pruneFinished(store.database, 'mail', everything)).toHaveLength(count * 3);
  }

  test("K1: an open transaction's jobs hold up no enqueuer or worker, however small the tables", async () => {
    const runner = await openTransaction(store);
    await store.addWithin(runner, job(), job({ delay: 1 }), keyed('open'));
    await store.database.join(runner, (session) => writeBatch(session, 1e9, [job()], {}, new Effects()));
    for (const count of [1, 2, 10]) await runJobsOfEveryKind(count);
  });

  test.each([true, false])('nor does a job completed in one (history: %s)', async (keepsHistory) => {
    await store.add(keyed('open', 'other'));
    while (await takeIn(store.database));
    const [claimed] = (await store.claim(1, [{ queue: 'other' }])).jobs;
    const runner = await openTransaction(store);
    const outcome = { type: 'completed', result: null } as const;
    const move = { job: claimed, from: 'running', token: claimed.token, outcome, lingers: true } as const;
    const moves = new MoveStore(store.database, keepsHistory);
    await store.database.join(runner, (session) => moves.completeWithin(session, move, new Effects()));
    for (const count of [1, 2, 10]) await runJobsOfEveryKind(count);
  });

  test('a transaction gets ids while every connection for calls waits for its unique key', async () => {
    const runner = await openTransaction(store);
    const [holder] = await store.addWithin(runner, keyed('wanted'));
    const duplicates = Promise.all(times(6, () => store.add(keyed('wanted'))));
    await until(async () => (await database.query(WAITING_FOR_A_KEY)).length === 4);

    expect(await store.addWithin(runner, job())).toHaveLength(1);
    await runner.commitTransaction();
    expect((await duplicates).flat()).toEqual(times(6, () => holder));
  });

  test("a transaction finds a duplicate that is newer than its snapshot, also under MariaDB's snapshot isolation", async () => {
    const runner = await openTransaction(store);
    const settings = await runner.query("SHOW VARIABLES LIKE 'innodb_snapshot_isolation'");
    if (settings.length > 0) await runner.query('SET innodb_snapshot_isolation = ON');
    await runner.query('SELECT * FROM solid_queue_jobs');
    const ids = await store.add(keyed('newer'));
    expect(await store.addWithin(runner, keyed('newer'))).toEqual(ids);
  });

  test('three workers and three producers on a nearly empty table meet no deadlock', async () => {
    const [workers, producers] = [[], []] as Store[][];
    for (const stores of [workers, producers]) while (stores.length < 3) stores.push(await openStore(database));
    const failures = workers.map((worker) => jest.spyOn(worker.database.current.dialect, 'classify'));
    const ran: number[] = [];
    const working = workers.map(async (worker) => {
      while (ran.length < 240) {
        const { jobs } = await worker.claim(2, [{ names: ['send'] }]);
        if (jobs.length > 0) expect(await worker.settle(jobs)).toEqual([]);
        ran.push(...jobs.map(({ id }) => id));
      }
    });
    const producing = producers.map(async (producer) => {
      for (let round = 0; round < 40; round++) {
        await producer.add(job({ delay: round % 2 }));
        await producer.dataSource.transaction((manager) => producer.addWithin(manager.queryRunner, job()));
      }
    });
    await Promise.all([...working, ...producing]);

    expect(new Set(ran).size).toBe(240);
    expect(failures.flatMap(({ mock }) => mock.calls)).toEqual([]);
  });

  test('a deadlock between our own transactions is retried', async () => {
    const holding = [gate(), gate()];
    let runs = 0;
    const lock = (stripe: number) => sql`SELECT stripe FROM solid_queue_stripes WHERE stripe = ${stripe} FOR UPDATE`;
    await Promise.all(
      [0, 1].map((own) =>
        store.database.transaction('worker', async (session) => {
          runs++;
          await session.rows(lock(own));
          holding[own].open();
          await holding[1 - own].opened;
          await session.rows(lock(1 - own));
        }),
      ),
    );
    expect(runs).toBe(3);
  });

  test('the server is told to end a transaction that goes silent, but not an idle connection', async () => {
    const timeouts = sql`SELECT @@wait_timeout AS own, @@global.wait_timeout AS usual`;
    const [inside] = await store.database.transaction('worker', (session) => session.rows<any>(timeouts));
    const [after] = await store.database.query<any>('worker', timeouts);
    expect([inside.own, after.own]).toEqual([10, after.usual]);
  });
});

const WAITING_FOR_A_KEY = `SELECT 1 FROM information_schema.processlist
  WHERE db = DATABASE() AND info LIKE 'INSERT INTO solid_queue_unique_keys%'`;
