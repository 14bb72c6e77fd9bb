import { expect } from '@jest/globals';
import { createDatabase, needs, onCleanup, until, type TestDatabase } from '../support/index.js';
import { bootClient, bootWorker, spawnWorker, STEADY } from './cast.js';

const { test } = needs('postgres');
const NOW = '(extract(epoch FROM now()) * 1000)::bigint';

/** Stores jobs straight into the tables. `into` reads them from `made`. */
function seed(count: number, name: string, into: string, policy = 'NULL'): string {
  return `WITH made AS (
    INSERT INTO solid_queue.jobs (id, enqueued_at, run_at, priority, size, queue, name, policy, data)
    SELECT nextval('solid_queue.ids'), 0, 0, 0, 2, 'work', '${name}', ${policy}, '60' FROM generate_series(1, ${count}) RETURNING *
  ) INSERT INTO solid_queue.${into} FROM made`;
}

const READY = 'ready (id, ready_at, priority, size, queue, name) SELECT id, 0, priority, size, queue, name';
const SCHEDULED = `scheduled (id, run_at, priority, size, queue, name) SELECT id, ${NOW} + 86400000, priority, size, queue, name`;
const finished = (state: string, at: string) =>
  `finished (id, finished_at, queue, state) SELECT id, ${at}, queue, '${state}'`;

/** Leaves the planner with the statistics of empty tables, for good. */
async function analyseWhileEmpty(database: TestDatabase) {
  for (const { tablename } of await database.query(
    "SELECT tablename FROM pg_tables WHERE schemaname = 'solid_queue'",
  )) {
    await database.query(`ALTER TABLE solid_queue.${tablename} SET (autovacuum_enabled = false)`);
  }
  await database.query('VACUUM ANALYZE');
}

/** What `work` read from the queue's tables. A session reports its figures when it ends. */
async function readsOf(database: TestDatabase, work: () => Promise<void>) {
  const others =
    "SELECT FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'";
  const totals = async () => {
    await until(async () => (await database.query(others)).length === 0);
    const [row] = await database.query(`SELECT
      ((SELECT sum(seq_tup_read) FROM pg_stat_user_tables) + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes))::int AS rows,
      (SELECT sum(heap_blks_read + heap_blks_hit + coalesce(idx_blks_read + idx_blks_hit, 0)) FROM pg_statio_user_tables)::int AS buffers`);
    return row;
  };
  const before = await totals();
  await work();
  const after = await totals();
  return { rows: after.rows - before.rows, buffers: after.buffers - before.buffers };
}

test('G1: a worker reads no more beside 300,000 unhandled, ready, scheduled, finished and blocked jobs', async () => {
  const EACH = 60_000;
  const database = await createDatabase();
  const client = await bootClient(database);
  await analyseWhileEmpty(database);
  const seeder = await database.connect();
  await seeder.query(seed(EACH, 'unhandled', READY));
  const keyed = { concurrencyLimit: { key: 'hot' }, priority: -1 };
  await client.add('sleep', 60, keyed);
  const second = await client.add('sleep', 60, keyed);
  await until(async () => (await database.query('SELECT FROM solid_queue.blocked')).length === 1);
  await seeder.query(seed(EACH, 'sleep', READY));
  await seeder.query(seed(EACH, 'sleep', SCHEDULED));
  await seeder.query(seed(EACH, 'sleep', finished('completed', NOW)));
  await seeder.query(
    seed(
      EACH,
      'sleep',
      'blocked (id, tier, place, queue, key_hash) SELECT id, 0, id, queue, (SELECT key_hash FROM solid_queue.limits)',
      `(SELECT policy FROM solid_queue.jobs WHERE id = ${second})`,
    ),
  );
  await seeder.destroy();
  await client.close();

  for (const names of [['sleep', 'quick'], undefined]) {
    let completed = 0;
    const { rows, buffers } = await readsOf(database, async () => {
      const worker = await bootWorker(database, { names, options: { ...STEADY, heartbeatInterval: '1s' } });
      await until(() => worker.notes('completed').length >= 100);
      await worker.close();
      completed = worker.notes('completed').length;
    });
    // One pass over any of the tables would read 60,000 rows.
    expect(rows).toBeGreaterThan(completed);
    expect(rows / completed).toBeLessThan(100);
    expect(buffers / completed).toBeLessThan(300);
  }
  expect((await database.query('SELECT FROM solid_queue.finished WHERE id = $1', [second])).length).toBe(1);
}, 120_000);

test('G2: under an old snapshot results stay right, and a claim is cheap again once it ends', async () => {
  const CHURN = 20_000;
  const database = await createDatabase();
  // Each heartbeat would leave a dead row too, and so tie the figures to how long the test takes.
  const options = { ...STEADY, heartbeatInterval: '1h', aliveThreshold: '2h' } as const;
  const worker = await bootWorker(database, { concurrency: 24, options });
  const session = async () => {
    const runner = (await database.connect()).createQueryRunner();
    onCleanup(() => runner.release());
    await runner.startTransaction('REPEATABLE READ');
    await runner.query('SELECT 1');
    return runner;
  };
  const buffersOfAnEmptyClaim = async (after?: [priority: number, id: number]) => {
    const requests = [{ limit: 1, maxBytes: 1, sources: [{ ordinal: 0, token: 'probe', queue: 'work', after }] }];
    const explain = `EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON)
      SELECT * FROM solid_queue.claim((SELECT id FROM solid_queue.processes), '${JSON.stringify(requests)}')`;
    // The first call also reads the catalogue.
    await database.query(explain);
    const [{ Plan: plan }] = (await database.query(explain))[0]['QUERY PLAN'];
    return plan['Shared Hit Blocks'] + plan['Shared Read Blocks'];
  };
  const healthy = await buffersOfAnEmptyClaim();

  const [snapshot, slowCommit] = [await session(), await session()];
  const lowest = await worker.add('quick', null, { manager: slowCommit.manager });
  await worker.queue.addBulk(Array.from({ length: CHURN }, () => ({ name: 'quick', data: null })));
  await until(() => worker.notes('completed').length >= CHURN / 2, { timeout: 60_000, interval: 100 });
  await slowCommit.commitTransaction();
  await until(() => worker.notes('completed').length > CHURN, { timeout: 60_000, interval: 100 });

  expect(worker.notes('ran', lowest)).toHaveLength(1);
  expect(worker.notes('ran')).toHaveLength(CHURN + 1);
  expect(await worker.queue.counts()).toMatchObject({ ready: 0, running: 0, completed: CHURN + 1 });
  await database.query('VACUUM');
  const pinned = await buffersOfAnEmptyClaim();
  expect(pinned).toBeGreaterThan(healthy + 100);
  // A busy worker goes on from its last job, and so passes over the dead rows.
  expect(await buffersOfAnEmptyClaim([0, 2 * CHURN])).toBeLessThanOrEqual(healthy + 20);

  await snapshot.commitTransaction();
  await until(
    async () => {
      await database.query('VACUUM');
      return (await buffersOfAnEmptyClaim()) <= healthy + 20;
    },
    { interval: 250 },
  );
}, 180_000);

test('G3: three processes prune in small batches, wait for no lock, and spare unfinished jobs', async () => {
  const database = await createDatabase();
  const client = await bootClient(database);
  for (const into of [READY, SCHEDULED, finished('failed', '0'), finished('completed', NOW)]) {
    await database.query(seed(10, 'unhandled', into));
  }
  await database.query(seed(60_000, 'quick', finished('completed', 'id')));
  await database.query(`CREATE TABLE batches (size int);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN INSERT INTO batches SELECT count(*) FROM gone; RETURN NULL; END $$;
    CREATE TRIGGER note AFTER DELETE ON solid_queue.finished REFERENCING OLD TABLE AS gone EXECUTE FUNCTION note()`);
  // As a pruner that hangs in the middle of the oldest batch would.
  const stuck = (await database.connect()).createQueryRunner();
  onCleanup(() => stuck.release());
  await stuck.startTransaction();
  await stuck.query(
    "SELECT FROM solid_queue.finished WHERE state = 'completed' ORDER BY finished_at LIMIT 2000 FOR UPDATE",
  );

  const running = await client.add('hold');
  await database.query('UPDATE solid_queue.jobs SET enqueued_at = 0, run_at = 0 WHERE id = $1', [running]);
  const workers = await Promise.all([1, 2, 3].map(() => spawnWorker(database, { options: STEADY, names: ['hold'] })));
  const completed = async (count: number) =>
    until(async () => (await client.queue.counts()).completed === count, { interval: 200 });
  await completed(2010);
  await stuck.commitTransaction();
  await completed(10);

  await client.reached('running', running);
  expect(await client.queue.counts()).toMatchObject({
    ready: 10,
    scheduled: 10,
    running: 1,
    failed: 10,
    completed: 10,
  });
  expect(await database.query('SELECT count(*)::int FROM solid_queue.jobs')).toEqual([{ count: 41 }]);
  expect(await database.query('SELECT max(size), sum(size)::int FROM batches')).toEqual([{ max: 2000, sum: 60_000 }]);
  for (const { child } of workers) expect(child.output).not.toContain('database.failed');
}, 120_000);
