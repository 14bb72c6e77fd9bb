import { expect, test } from '@jest/globals';
import {
  createDatabase,
  needs,
  onCleanup,
  sharedRedisUrl,
  startChild,
  startPgBouncer,
  startProxy,
  startRedis,
  TestDatabase,
  until,
} from '../support/index.js';
import { bootProducer, bootWorker, NO_POLLING } from '../wake-up/app.js';
import { hurry, never, sessions, setTimings } from '../wake-up/support.js';

for (const [adapter, need] of [
  ['postgresql_notify', 'postgres'],
  ['redis', 'redis'],
] as const) {
  /** Options that put a proxy between an app and the server that it listens to. */
  const throughProxy = async (database: TestDatabase) => {
    const url = need === 'redis' ? await sharedRedisUrl() : database.url;
    const at = (url: string) =>
      need === 'redis' ? ({ wakeUpAdapter: 'redis', redisUrl: url } as const) : { listenUrl: url };
    const proxy = await startProxy(url);
    return { proxy, proxied: at(proxy.url), direct: at(url) };
  };

  needs('postgres', need).describe(adapter, () => {
    test('W1: a silent listener is noticed, jobs run at the polling pace, and it is adopted again', async () => {
      hurry({ deadline: 1000 });
      const database = await createDatabase();
      const { proxy, proxied, direct } = await throughProxy(database);
      const worker = await bootWorker(database, { ...proxied, adaptivePolling: true });
      const producer = await bootProducer(database, direct);
      await worker.uses(adapter);

      proxy.silence();
      await worker.uses('polling');
      expect([await worker.status(), (await worker.figures()).maxInterval]).toEqual(['degraded', 1000]);
      await worker.runs(await producer.queue.add('job', {}));

      proxy.heal();
      await worker.uses(adapter);
      expect([await worker.status(), (await worker.figures()).maxInterval]).toEqual(['up', 5000]);
      expect(worker.wakeUpWarnings()).toEqual([expect.stringMatching(/unavailable.*stopped working/)]);
      await until(() => [...proxy.links].filter(({ sent }) => sent.includes('solid_queue_listener')).length === 1);
    });

    test('W4: a server that never answers ends the probe at its deadline; on adoption workers poll', async () => {
      hurry({ deadline: 1000 });
      const database = await createDatabase();
      const { proxy, proxied, direct } = await throughProxy(database);
      proxy.silence();
      const worker = await bootWorker(database, { ...NO_POLLING, ...proxied });
      await worker.runs(await worker.queue.add('local', {}));
      const reason = expect.stringContaining('no answer within 1000 ms');
      expect(await worker.selector.capability()).toMatchObject({ adapter: 'polling', reason });

      await worker.asleep();
      const missed = await (await bootProducer(database, direct)).queue.add('missed', {});
      proxy.heal();
      await worker.runs(missed);
      expect(worker.wakeUpWarnings()).toHaveLength(1);
    });

    test('W4: neither boot, an enqueue nor closing waits for the probe', async () => {
      setTimings({ deadline: 600_000 });
      const database = await createDatabase();
      const { proxy, proxied } = await throughProxy(database);
      proxy.silence();
      const worker = await bootWorker(database, proxied);
      await worker.runs(await worker.queue.add('job', {}));
      const capability = worker.selector.capability();
      await worker.close();
      expect((await capability).reason).toMatch(/closed/);
    });

    test('a process that closes during the probe of a silent server exits by itself', async () => {
      const database = await createDatabase();
      const { proxy, proxied } = await throughProxy(database);
      proxy.silence();
      const args = [JSON.stringify({ ...proxied, dataSource: database.options })];
      const child = await startChild('test/wake-up/script.ts', { args });
      expect([await child.exited, child.stderr]).toEqual([{ code: 0, signal: null }, '']);
    });
  });
}

needs('postgres').test('W2: a listener terminated 20 times leaves one, and none after closing', async () => {
  setTimings({ retryAfterLoss: 5 });
  const database = await createDatabase();
  const worker = await bootWorker(database, NO_POLLING);
  const terminated = new Set<number>();
  const listener = () =>
    until(async () =>
      (await sessions(database)).find(({ pid, query }) => !terminated.has(pid) && /_[^_]{16}"$/.test(query)),
    );
  while (terminated.size < 20) {
    const { pid } = await listener();
    await worker.uses('postgresql_notify');
    terminated.add(pid);
    await database.query('SELECT pg_terminate_backend($1)', [pid]);
  }
  await listener();
  await until(async () => (await sessions(database)).length === 1);
  await worker.asleep();
  const producer = await bootProducer(database);
  await worker.runs(await producer.queue.add('job', {}));
  await Promise.all([worker.close(), producer.close()]);
  await until(async () => (await sessions(database)).length === 0);
  expect(worker.logs.errors).toEqual([]);
});

needs('postgres', 'pgbouncer').describe('W3: behind PgBouncer in transaction mode', () => {
  test.each([
    { poolSize: 1, busy: false },
    { poolSize: 1, busy: true },
    { poolSize: 10, busy: false },
    { poolSize: 10, busy: true },
  ])('the probe never passes, with a pool of $poolSize (busy: $busy)', async ({ poolSize, busy }) => {
    hurry({ deadline: 200, firstRetry: 1, longestRetry: 1 });
    const pooler = await startPgBouncer((await createDatabase()).url, { poolSize });
    const probes = await startProxy(pooler.url);
    const database = new TestDatabase(pooler.url);
    const worker = await bootWorker(new TestDatabase(probes.url));
    let loading = busy;
    const load = Array.from({ length: 3 }, async () => {
      while (loading) await worker.dataSource.query('SELECT pg_sleep(0.002)');
    });
    onCleanup(() => ((loading = false), Promise.all(load)));

    const seen = new Set<object>();
    await until(() => {
      for (const link of probes.links) if (link.sent.includes('LISTEN "')) seen.add(link);
      return seen.size > 5;
    });
    await worker.runs(await (await bootProducer(database, { wakeUpAdapter: 'in_process' })).queue.add('job', {}));
    expect(worker.logs.matching('selected: postgresql_notify')).toEqual([]);
    expect(worker.selector.current()?.adapter).toBe('polling');
    expect(worker.wakeUpWarnings()).toHaveLength(1);
  });

  test("'postgresql' is unavailable, unless there is a listenUrl", async () => {
    setTimings({ deadline: 1000 });
    const direct = await createDatabase();
    const database = new TestDatabase((await startPgBouncer(direct.url, { poolSize: 1 })).url);
    const without = await bootWorker(database, { wakeUpAdapter: 'postgresql' });
    expect((await without.selector.capability()).reason).toContain('listenUrl');
    expect(without.wakeUpWarnings()).toEqual([expect.stringContaining('solid_queue.wake_up.unavailable')]);
    const { selector } = await bootWorker(database, { wakeUpAdapter: 'postgresql', listenUrl: direct.url });
    expect((await selector.capability()).adapter).toBe('postgresql_notify');
  });
});

needs('postgres').describe('W7: a broken transport', () => {
  const fail = () => {
    throw new Error('bus is down');
  };

  test.each([
    ['throws', fail],
    ['rejects', async () => fail()],
    ['hangs', never],
  ])('a signal that %s holds up neither enqueues nor closing', async (how, misbehave) => {
    setTimings({ deadline: 600_000, flush: 50 });
    let calls = 0;
    const wakeUpAdapter = { signal: () => (calls++, misbehave()), subscribe() {}, close: misbehave };
    const worker = await bootWorker(await createDatabase(), { ...NO_POLLING, wakeUpAdapter });
    const start = performance.now();
    for (let count = 0; count < 50; count++) await worker.queue.add('job', {});
    await until(() => worker.ran.length === 50);
    expect(calls).toBeLessThanOrEqual(2 + (performance.now() - start) / 250);
    await worker.close();
    expect(worker.wakeUpWarnings()).toHaveLength(how === 'hangs' ? 0 : 1);
  });

  needs('redis').test('Redis refuses at boot, comes up and dies: PostgreSQL stands in each time', async () => {
    hurry();
    const [database, redis] = [await createDatabase(), await startRedis()];
    await redis.stop();
    const worker = await bootWorker(database, { ...NO_POLLING, redisUrl: redis.url });
    const producer = await bootProducer(database, { redisUrl: redis.url });
    await producer.selector.capability();
    const expectPath = async (adapter: string, status: string, listeners: number) => {
      await Promise.all([worker.uses(adapter), producer.uses(adapter)]);
      await until(async () => (await sessions(database)).length === listeners);
      await worker.asleep();
      await worker.runs(await producer.queue.add('job', {}));
      expect(await worker.status()).toBe(status);
    };

    await expectPath('postgresql_notify', 'degraded', 1);
    expect(worker.selector.current()?.reason).toMatch(/Redis.*ECONNREFUSED.*redisUrl/);
    await redis.start();
    await expectPath('redis', 'up', 0);
    await redis.stop('immediate');
    await expectPath('postgresql_notify', 'degraded', 1);
    // Two apps, each with two spells of trouble.
    expect(worker.logs.matching('wake_up.unavailable', 'warn')).toHaveLength(4);
  });

  needs('redis').test('a producer learns from a failed signal that Redis has died, and makes up for it', async () => {
    const [database, redis] = [await createDatabase(), await startRedis()];
    const worker = await bootWorker(database, { ...NO_POLLING, redisUrl: redis.url });
    const producer = await bootProducer(database, { redisUrl: redis.url });
    await producer.selector.capability();
    await redis.stop('immediate');
    await worker.uses('postgresql_notify');
    await worker.asleep();
    expect(producer.selector.current()?.adapter).toBe('redis');
    await worker.runs(await producer.queue.add('job', {}));
  });
});

needs('postgres').test('W11: eight first callers share one selection, which needs no pool connection', async () => {
  const database = await createDatabase();
  const proxy = await startProxy(database.url);
  const producer = await bootProducer(database, { listenUrl: proxy.url }, { typeorm: { poolSize: 1 } });
  const capabilities = await producer.dataSource.transaction(() =>
    Promise.all(Array.from({ length: 8 }, () => producer.selector.capability())),
  );
  expect(capabilities).toEqual(Array(8).fill({ ...capabilities[0], adapter: 'postgresql_notify' }));
  // One connection's start-up, LISTEN and goodbye.
  await until(() => proxy.links.size === 0);
  expect(proxy.roundTrips).toBeLessThanOrEqual(3);
  expect(producer.logs.matching('wake_up.selected')).toHaveLength(1);
});
