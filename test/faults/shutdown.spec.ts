import { expect } from '@jest/globals';
import {
  createDatabase,
  describeEachDatabase,
  needs,
  sharedRedisUrl,
  startChild,
  startProxy,
  TestDatabase,
  until,
  type Child,
} from '../support/index.js';
import { bootClient, spawnWorker, STEADY } from './cast.js';

describeEachDatabase('SIGTERM', (kind) => {
  const { test } = needs(kind);

  test('N2: claiming stops, handlers and requests can still query and enqueue, and no attempt is lost', async () => {
    const database = await createDatabase(kind);
    const client = await bootClient(database);
    const [returns, throws] = [await client.add('return'), await client.add('throw')];
    const child = await startChild('test/faults/fixtures/shutting-down.ts', {
      args: [JSON.stringify(database.options)],
    });
    const response = fetch((await child.message('booted')).url, { headers: { connection: 'close' } });
    await child.message('request waiting');
    await until(() => child.messages.filter((message) => message === 'job waiting').length === 2);

    child.signal('SIGTERM');
    await child.message('draining');
    const late = await client.add('return');
    child.send('job');
    await child.message('mailer closed');
    child.send('request');
    expect((await response).status).toBe(200);
    await child.exited;

    expect(await client.job(returns)).toMatchObject({ state: 'completed', result: { mailerOpen: true } });
    for (const id of [throws, late]) expect(await client.job(id)).toMatchObject({ state: 'ready', errors: [] });
    const { jobs } = await client.solidQueue.list({ queue: 'later', state: 'ready' });
    expect(jobs.map(({ name }) => name)).toEqual(['from job', 'from job', 'from request']);
    expect((await client.solidQueue.stats()).processes).toEqual([]);
  });

  test('at the deadline, jobs are aborted and put back with their attempts, heeded or not', async () => {
    const database = await createDatabase(kind);
    const client = await bootClient(database);
    const worker = await spawnWorker(database, { options: { ...STEADY, shutdownTimeout: 200 }, shutdownHooks: true });
    const ids = [await client.add('hold'), await client.add('hold-until-aborted')];
    await worker.noted('ran', ...ids);

    await worker.child.kill('SIGTERM');

    expect(worker.notes('aborted')).toHaveLength(2);
    expect(worker.child.output).toContain('solid_queue.shutdown.timeout');
    for (const id of ids) expect(await client.job(id)).toMatchObject({ state: 'ready', errors: [] });
    const next = await spawnWorker(database);
    expect(await next.noted('ran', ...ids)).toMatchObject([{ attempt: 1 }, { attempt: 1 }]);
  });
});

needs('postgres', 'redis').describe('C12: close returns, and the process exits by itself', () => {
  const { test } = needs();

  async function expectCleanExit(child: Child) {
    child.send({ type: 'close' });
    // Shorter than any statement's deadline, so waiting one out would fail.
    await child.message('closed', 9000);
    child.send({ type: 'disconnect' });
    await until(() => !child.running, { timeout: 9000 });
    expect(child.process.exitCode).toBe(0);
  }

  for (const fault of ['silence', 'refuse'] as const) {
    for (const transport of ['PostgreSQL', 'Redis']) {
      test(`with every server unreachable (${fault}, signals by ${transport})`, async () => {
        const database = await createDatabase();
        const client = await bootClient(database);
        const [postgres, redis] = [await startProxy(database.url), await startProxy(await sharedRedisUrl())];
        const proxied = new TestDatabase(postgres.url);
        // The app's own connection goes direct: how it closes is TypeORM's business.
        const options = {
          ...STEADY,
          shutdownTimeout: 200,
          dataSource: proxied.options,
          redisUrl: transport === 'Redis' ? redis.url : undefined,
        };
        const worker = await spawnWorker(database, { options, http: true });
        expect((await fetch(`${worker.url}/ready`, { headers: { connection: 'close' } })).status).toBe(200);
        await worker.noted('ran', await client.add('hold-until-aborted'));

        postgres[fault]();
        redis[fault]();
        await expectCleanExit(worker.child);
        expect(worker.child.output).toContain('solid_queue.shutdown.incomplete');
      });
    }
  }

  for (const option of ['listenUrl', 'redisUrl']) {
    test(`during a probe of ${option} that gets no answer`, async () => {
      const database = await createDatabase();
      const proxy = await startProxy(option === 'redisUrl' ? await sharedRedisUrl() : database.url);
      proxy.silence();
      const worker = await spawnWorker(database, { options: { ...STEADY, [option]: proxy.url } });
      await until(() => proxy.links.size > 0);
      await expectCleanExit(worker.child);
    });
  }
});
