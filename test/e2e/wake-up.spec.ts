import { expect, test } from '@jest/globals';
import { InProcessWakeUp, RedisWakeUp } from 'nestjs-solid-queue';
import {
  createDatabase,
  describeEachDatabase,
  needs,
  setEnv,
  sharedRedisUrl,
  startChild,
  startPgBouncer,
  startPostgres,
  startProxy,
  startRedis,
  TestDatabase,
  until,
} from '../support/index.js';
import { bootProducer, bootWorker, NO_POLLING } from '../wake-up/app.js';
import { sessions, setTimings } from '../wake-up/support.js';

async function pooled(database: TestDatabase) {
  return new TestDatabase((await startPgBouncer(database.url)).url);
}

/** Adds a job from a real process, which closes its app at once and must then exit by itself. */
async function addFromScript(database: TestDatabase, options: object = {}) {
  const args = [JSON.stringify({ ...options, dataSource: database.options })];
  const child = await startChild('test/wake-up/script.ts', { args });
  const added = await child.message('added');
  expect(await child.exited).toEqual({ code: 0, signal: null });
  return added;
}

needs('postgres', 'redis', 'pgbouncer').describe('/health names the path, and a job from another process runs', () => {
  test.each([
    { setUp: 'PostgreSQL', adapter: 'postgresql_notify' },
    { setUp: 'a Redis URL', adapter: 'redis', redis: true },
    { setUp: 'PgBouncer', adapter: 'polling', pooler: true },
    { setUp: 'PgBouncer and listenUrl', adapter: 'postgresql_notify', pooler: true, direct: true },
  ])('$setUp gives $adapter', async ({ adapter, redis, pooler, direct }) => {
    const server = await createDatabase();
    const database = pooler ? await pooled(server) : server;
    const crossesProcesses = adapter !== 'polling';
    const redisUrl = redis ? await sharedRedisUrl() : undefined;
    const options = { ...(crossesProcesses && NO_POLLING), redisUrl, listenUrl: direct ? server.url : undefined };
    const worker = await bootWorker(database, options, { http: true });
    await worker.selector.capability();

    const response = await fetch(`${worker.url}/health`);
    const { status, wakeUp } = ((await response.json()) as any).details.queue;
    expect([response.status, status]).toEqual([200, 'up']);
    expect(wakeUp).toEqual({
      adapter,
      crossesProcesses,
      measuredFloorMs: expect.any(Number),
      reason: expect.stringMatching(crossesProcesses ? /delivered a probe/ : /pooler.*listenUrl/),
    });
    await worker.runs(await addFromScript(database, { redisUrl }));
    expect(worker.wakeUpWarnings()).toHaveLength(crossesProcesses ? 0 : 1);
  });
});

describeEachDatabase('wake-up', (kind) => {
  needs(kind, 'redis').test('a Redis URL wakes a worker in another process', async () => {
    const [database, redisUrl] = [await createDatabase(kind), await sharedRedisUrl()];
    setEnv({ SOLID_QUEUE_REDIS_URL: redisUrl });
    const worker = await bootWorker(database, NO_POLLING);
    await worker.asleep();
    await worker.runs(await addFromScript(database));
    expect(await worker.selector.capability()).toMatchObject({ adapter: 'redis', crossesProcesses: true });
  });

  test("'in_process' wakes only its own workers, and warns once", async () => {
    const database = await createDatabase(kind);
    const worker = await bootWorker(database, { ...NO_POLLING, wakeUpAdapter: 'in_process' });
    await worker.asleep();
    await worker.runs(await worker.queue.add('job', {}));
    expect(await worker.selector.capability()).toMatchObject({ adapter: 'in_process', crossesProcesses: false });
    expect(worker.wakeUpWarnings()).toEqual([expect.stringMatching(/wake_up\.polling.*60000 ms/)]);
    expect(await worker.status()).toBe('up');
  });

  if (kind === 'postgres') return;
  test("'postgresql' polls, warns once and says why", async () => {
    const database = await createDatabase(kind);
    const worker = await bootWorker(database, { wakeUpAdapter: 'postgresql' });
    const reason = expect.stringMatching(/needs PostgreSQL, and the database is (MySQL|MariaDB|SQLite).*redisUrl/);
    expect(await worker.selector.capability()).toMatchObject({ adapter: 'polling', crossesProcesses: false, reason });
    await worker.runs(await (await bootProducer(database)).queue.add('job', {}));
    expect(worker.wakeUpWarnings()).toEqual([expect.stringContaining('solid_queue.wake_up.unavailable')]);
    expect(await worker.status()).toBe('degraded');
  });
});

needs('postgres').describe('selection', () => {
  test.each(['kafka', { signal() {} }])('%p stops the boot, with the accepted values', async (wakeUpAdapter: any) => {
    const boot = bootWorker(await createDatabase(), { wakeUpAdapter });
    await expect(boot).rejects.toThrow(/wakeUpAdapter[^]*automatic[^]*in_process[^]*postgresql[^]*redis/);
  });

  needs('redis').test('a name wins over a Redis URL', async () => {
    const options = { wakeUpAdapter: 'postgresql', redisUrl: await sharedRedisUrl() } as const;
    const { selector } = await bootWorker(await createDatabase(), options);
    expect((await selector.capability()).adapter).toBe('postgresql_notify');
  });

  test('an object wins, and carries signals between apps', async () => {
    const [database, bus] = [await createDatabase(), new InProcessWakeUp()];
    const wakeUpAdapter = { signal: bus.signal.bind(bus), subscribe: bus.subscribe.bind(bus) };
    const worker = await bootWorker(database, { ...NO_POLLING, wakeUpAdapter });
    await worker.asleep();
    await worker.runs(await (await bootProducer(database, { wakeUpAdapter })).queue.add('job', {}));
    expect(await worker.selector.capability()).toMatchObject({ adapter: 'configured', crossesProcesses: true });
    expect(await sessions(database)).toEqual([]);
  });

  test("'redis' with no URL polls, with the cure and one warning", async () => {
    const worker = await bootWorker(await createDatabase(), { wakeUpAdapter: 'redis' });
    const reason = expect.stringContaining('SOLID_QUEUE_REDIS_URL');
    expect(await worker.selector.capability()).toMatchObject({ adapter: 'polling', reason });
    expect(worker.wakeUpWarnings()).toEqual([expect.stringContaining('solid_queue.wake_up.unavailable')]);
    expect(await worker.status()).toBe('degraded');
  });

  test('nothing is probed until the first enqueue, and a process that only enqueues keeps no listener', async () => {
    const database = await createDatabase();
    const proxy = await startProxy(database.url);
    const producer = await bootProducer(database, { listenUrl: proxy.url });
    await producer.queue.counts();
    expect([producer.selector.current(), proxy.roundTrips]).toEqual([undefined, 0]);
    await producer.queue.add('job', {});
    await producer.uses('postgresql_notify');
    await until(() => proxy.links.size === 0);
  });

  test('installations that share a database do not wake each other', async () => {
    const database = await createDatabase();
    const [ours, theirs] = [
      await bootWorker(database, NO_POLLING),
      await bootWorker(database, { ...NO_POLLING, schema: 'other' }),
    ];
    await Promise.all([ours.asleep(), theirs.asleep()]);
    const { polls } = await theirs.figures();
    await ours.runs(await (await bootProducer(database)).queue.add('job', {}));
    await theirs.asleep();
    expect((await theirs.figures()).polls).toBe(polls);
  });
});

needs('postgres').describe('signals', () => {
  needs('pgbouncer').test('a producer behind a pooler wakes workers that listen directly, and says so', async () => {
    const database = await createDatabase();
    const worker = await bootWorker(database, NO_POLLING);
    await worker.asleep();
    setTimings({ deadline: 1000 });
    const producer = await bootProducer(await pooled(database));
    await worker.runs(await producer.queue.add('during the probe', {}));
    const reason = expect.stringContaining('still sends NOTIFY');
    expect(await producer.selector.capability()).toMatchObject({ adapter: 'polling', reason });
    await worker.asleep();
    await worker.runs(await producer.queue.add('after it', {}));
    expect(worker.wakeUpWarnings()).toEqual([]);
  });

  test('resume and retry signal too', async () => {
    const database = await createDatabase();
    const handle = () => Promise.reject(new Error('no'));
    const [worker, producer] = [await bootWorker(database, NO_POLLING, { handle }), await bootProducer(database)];
    await producer.queue.pause();
    const { id } = await producer.queue.add('job', {});
    await worker.asleep();
    await producer.queue.resume();
    await until(async () => (await producer.solidQueue.getJob(id))?.state === 'failed');
    await worker.asleep();
    await producer.solidQueue.retry(id);
    await until(() => worker.ran.length === 2);
    expect(worker.ran).toEqual([id, id]);
  });

  test('a signal that arrives while the reply to an empty claim is on its way is not lost', async () => {
    const database = await createDatabase();
    const proxy = await startProxy(database.url);
    const worker = await bootWorker(new TestDatabase(proxy.url), { ...NO_POLLING, listenUrl: database.url });
    const producer = await bootProducer(database);
    await worker.asleep();
    const withheld = proxy.dropReplyTo(/claim/, 'silence');
    worker.selector.signalLocally(['mail']);
    await withheld;

    let signalled = false;
    worker.selector.subscribe((queues) => (signalled ||= queues?.[0] === 'mail'));
    await worker.selector.capability();
    const job = await producer.queue.add('job', {});
    await until(() => signalled);
    expect(worker.ran).toEqual([]);
    proxy.heal();
    await worker.runs(job);
  });

  needs('redis').test('a producer on another transport than the workers warns once', async () => {
    const database = await createDatabase();
    const heartbeat = { heartbeatInterval: '100ms' };
    const worker = await bootWorker(database, { ...heartbeat, redisUrl: await sharedRedisUrl() });
    await until(async () => JSON.stringify((await worker.solidQueue.stats()).processes).includes('redis'));
    const producer = await bootProducer(database, heartbeat);
    await worker.runs(await producer.queue.add('job', {}));
    await until(() => producer.wakeUpWarnings().length);
    await worker.runs(await producer.queue.add('job', {}));
    expect(producer.wakeUpWarnings()).toEqual([expect.stringMatching(/mismatch.*postgresql_notify.*redis/)]);
  });
});

needs('postgres').describe('passwords and TLS', () => {
  const password = 'p@ss:w/rd#1';

  test('the data source and the listener use both, from a URL, from fields and from listenUrl', async () => {
    const server = await startPostgres({ password, tls: true });
    const database = new TestDatabase(server.url, server.ca);
    const fields = { url: undefined, host: '127.0.0.1', port: Number(new URL(server.url).port), username: 'postgres' };
    const producer = await bootProducer(database);
    for (const [options, typeorm] of [[{}], [{}, { ...fields, password }], [{ listenUrl: server.url }]] as any) {
      const worker = await bootWorker(database, { ...NO_POLLING, ...options }, { typeorm });
      await worker.asleep();
      await worker.runs(await producer.queue.add('job', {}));
      await worker.close();
    }

    const listenUrl = Object.assign(new URL(server.url), { password: 'wrong-secret' }).href;
    const { selector, logs } = await bootWorker(database, { listenUrl });
    expect((await selector.capability()).reason).toMatch(/listenUrl.*password authentication failed/);
    for (const secret of [password, encodeURIComponent(password), 'wrong-secret'])
      expect(logs.text).not.toContain(secret);
  });

  needs('redis').test('Redis uses both, and refuses a wrong password or an unknown certificate', async () => {
    const [database, { url, ca }] = [await createDatabase(), await startRedis({ password, tls: true })];
    const wakeUpAdapter = new RedisWakeUp({ url, tls: { ca } });
    const worker = await bootWorker(database, { ...NO_POLLING, wakeUpAdapter });
    await worker.asleep();
    await worker.runs(await (await bootProducer(database, { wakeUpAdapter })).queue.add('job', {}));

    const reasonWith = async (options: object) =>
      (await (await bootProducer(database, options)).selector.capability()).reason;
    const wrong = Object.assign(new URL(url), { password: 'wrong-secret' }).href;
    expect(await reasonWith({ wakeUpAdapter: new RedisWakeUp({ url: wrong, tls: { ca } }) })).toMatch(/WRONGPASS/);
    expect(await reasonWith({ redisUrl: url })).toMatch(/Redis.*certificate/);
    expect(worker.logs.text).not.toMatch(/wrong-secret|p@ss|p%40ss/);
  });

  needs('redis').test('a Redis user needs only to publish and subscribe on our channels', async () => {
    const { Redis } = await import('ioredis');
    const [database, { url }] = [await createDatabase(), await startRedis({ password })];
    const admin = new Redis(url);
    await admin.acl('SETUSER', 'queue', 'on', '>secret', '&solid_queue_*', '+publish', '+subscribe');
    admin.disconnect();
    const redisUrl = Object.assign(new URL(url), { username: 'queue', password: 'secret' }).href;
    const { selector } = await bootWorker(database, { redisUrl });
    expect((await selector.capability()).adapter).toBe('redis');
  });
});
