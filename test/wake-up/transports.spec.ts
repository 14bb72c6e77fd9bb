import { randomBytes } from 'node:crypto';
import { expect, jest, test } from '@jest/globals';
import pg from 'pg';
import { PostgresNotifications } from '../../lib/storage/postgres/postgres-notifications.js';
import { PostgresWakeUp } from '../../lib/wake-up/postgres-wake-up.js';
import { RedisWakeUp } from '../../lib/wake-up/redis-wake-up.js';
import { WakeUpSelector } from '../../lib/wake-up/wake-up-selector.js';
import {
  captureLogs,
  createDatabase,
  needs,
  onCleanup,
  sharedRedisUrl,
  sleep,
  startProxy,
  until,
} from '../support/index.js';
import { hurry, sessions, setTimings } from './support.js';

const newNamespace = () => randomBytes(8).toString('hex');

/** Makes selectors of one installation, each standing for a process. */
function installation(url: string, namespace = newNamespace()) {
  return (settings: object = {}) => {
    const pool = new pg.Pool({ connectionString: url }).on('error', () => {});
    const environment = { namespace, databaseName: 'PostgreSQL', notifications: new PostgresNotifications(pool) };
    const selector = new WakeUpSelector(
      { wakeUpAdapter: 'automatic', redisUrl: undefined, listenUrl: undefined, ...settings },
      { environment: async () => environment },
    );
    onCleanup(() => selector.close().then(() => pool.end()));
    return Object.assign(selector, { pool });
  };
}

async function listenTo(selector: WakeUpSelector) {
  const heard: (string[] | undefined)[] = [];
  const leave = selector.subscribe((queues) => heard.push(queues));
  await until(() => selector.listening());
  heard.length = 0;
  return { heard, leave };
}

for (const [adapter, need] of [
  ['postgresql_notify', 'postgres'],
  ['redis', 'redis'],
] as const) {
  needs('postgres', need).describe(adapter, () => {
    const settings = async () => (need === 'redis' ? { redisUrl: await sharedRedisUrl() } : {});

    test('carries names to other processes of the installation only, with no echo', async () => {
      const [{ url }, given] = [await createDatabase(), await settings()];
      const [ours, theirs] = [installation(url), installation(url)];
      const sender = ours(given);
      const [own, other, stranger] = await Promise.all([sender, ours(given), theirs(given)].map(listenTo));
      expect(await sender.capability()).toMatchObject({ adapter, crossesProcesses: true });

      const names = ['mail', ':claims', `"';\\ 队列`];
      sender.signal(names);
      await until(() => other.heard.length === 1);
      const tooMany = Array.from({ length: 1000 }, (_, index) => `tenant-${index}`);
      sender.signal(tooMany);
      await until(() => other.heard.length === 2);
      expect([own.heard, other.heard, stranger.heard]).toEqual([[names, tooMany], [names, undefined], []]);
    });

    test('delivers what a process signals just before it closes, with its probe still running', async () => {
      const [process, given] = [installation((await createDatabase()).url), await settings()];
      const { heard } = await listenTo(process(given));
      setTimings({ flush: 10_000 });
      const script = process(given);
      script.signal(['first']);
      script.signal(['last']);
      await script.close();
      await until(() => heard.length === 2);
      expect(heard.flat().sort()).toEqual(['first', 'last']);
    });

    test('works as an object, as the wakeUpAdapter and on its own', async () => {
      const { url } = await createDatabase();
      const [namespace, redisUrl] = [newNamespace(), (await settings()).redisUrl];
      const make = () =>
        redisUrl ? new RedisWakeUp({ url: redisUrl, namespace }) : new PostgresWakeUp({ url, namespace });
      const selector = installation(url)({ wakeUpAdapter: make() });
      const { heard } = await listenTo(selector);
      const [alone, heardAlone] = [make(), jest.fn()];
      onCleanup(() => alone.close());
      await alone.subscribe(heardAlone);

      await alone.signal(['there']);
      selector.signal(['back']);
      await until(() => heard.flat().includes('there') && heardAlone.mock.calls.flat(2).includes('back'));
      expect([(await selector.capability()).adapter, (await alone.capability()).adapter]).toEqual([adapter, adapter]);
    });
  });
}

needs('postgres').describe('the PostgreSQL listener', () => {
  test('is open from the first subscription to the last, and the probe leaves nothing else', async () => {
    const database = await createDatabase();
    const selector = installation(database.url)({ wakeUpAdapter: new PostgresWakeUp() });
    const open = async () => (await sessions(database)).length + (await sessions(database, 'solid_queue_probe')).length;
    await selector.capability();
    await until(async () => (await open()) === 0);
    expect([selector.transport(), selector.listening()]).toEqual(['postgresql_notify', undefined]);
    expect(selector.pool.totalCount).toBe(0);

    const [first, second] = [await listenTo(selector), await listenTo(selector)];
    first.leave();
    await until(async () => (await open()) === 1);
    expect(selector.listening()).toBe('postgresql_notify');
    second.leave();
    await until(async () => (await open()) === 0);
    expect(selector.current()?.adapter).toBe('postgresql_notify');
  });

  test('runs two LISTENs and nothing else, while tokens go by the data source and measure its delay', async () => {
    hurry();
    const { url } = await createDatabase();
    const [dataSource, direct] = [await startProxy(url), await startProxy(url)];
    dataSource.delay = 100;
    const selector = installation(dataSource.url)({ listenUrl: direct.url });
    await listenTo(selector);
    const tokens = () => [...dataSource.links].flatMap(({ sent }) => sent.match(/pg_notify/g) ?? []).length;
    await until(() => tokens() >= 4);

    const [listener, ...others] = direct.links;
    expect(others).toEqual([]);
    expect(listener.sent.match(/LISTEN "\w+"|notify|select/gi)).toEqual([
      expect.stringMatching(/"solid_queue_\w{16}_\w+"/),
      expect.stringMatching(/"solid_queue_\w{16}"/),
    ]);
    expect(selector.current()?.measuredFloorMs).toBeGreaterThan(45);
  });

  test('is not needed by an idle producer, which leaves the database alone until it is asked', async () => {
    hurry({ checkEvery: 10 });
    const proxy = await startProxy((await createDatabase()).url);
    const selector = installation(proxy.url)();
    await selector.capability();
    await until(() => proxy.links.size === 0);
    proxy.roundTrips = 0;
    await sleep(100);
    expect(proxy.roundTrips).toBe(0);
    proxy.refuse();
    expect((await selector.capability()).adapter).toBe('polling');
    proxy.heal();
    await until(() => selector.current()?.adapter === 'postgresql_notify');
  });

  test('fails its probe where listenUrl leads to another database', async () => {
    setTimings({ deadline: 1000 });
    const selector = installation((await createDatabase()).url)({ listenUrl: (await createDatabase()).url });
    expect(await selector.capability()).toMatchObject({
      adapter: 'polling',
      reason: expect.stringMatching(/listenUrl/),
    });
    expect(selector.degraded()).toBe(true);
  });

  test('passes its probe although the event loop is blocked for longer than the deadline', async () => {
    const logs = captureLogs();
    const selector = installation((await createDatabase()).url)();
    const capability = selector.capability();
    await new Promise((resolve) => setImmediate(resolve));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2100);
    expect([(await capability).adapter, logs.warnings]).toEqual(['postgresql_notify', []]);
  });

  test("hears a notice that another process's statement sends, once in each window", async () => {
    setTimings({ window: 60_000 });
    const process = installation((await createDatabase()).url);
    const { heard } = await listenTo(process());
    const producer = process();
    await producer.capability();
    const { channel, payload } = producer.takeNotice(['mail'])!;
    expect(producer.takeNotice(['mail'])).toBeUndefined();
    await producer.pool.query('SELECT pg_notify($1, $2)', [channel, payload]);
    await until(() => heard.length);
    expect(heard).toEqual([['mail']]);
  });
});
