import { expect } from '@jest/globals';
import { SolidQueueHealthIndicator } from 'nestjs-solid-queue';
import {
  createDatabase,
  describeEachDatabase,
  needs,
  sleep,
  startMysql,
  startPostgres,
  startProxy,
  TestDatabase,
  until,
} from '../support/index.js';
import { bootClient, bootWorker, BRISK, spawnWorker, STEADY } from './cast.js';

describeEachDatabase(
  'C9: the database stops under load for longer than the threshold',
  (kind) => {
    needs(kind).test(
      'HTTP answers, health follows, every loop resumes and nothing is lost',
      async () => {
        const server = await (kind === 'postgres' ? startPostgres() : startMysql());
        const database = new TestDatabase(server.url);
        const client = await bootClient(database);
        const recurring = { tick: { schedule: '* * * * * *', queue: 'ticks', name: 'tick' } };
        const worker = await spawnWorker(database, {
          http: true,
          options: { ...BRISK, recurring, retention: { cancelled: 1 } },
        });
        const status = async (path: string) => (await fetch(`${worker.url}/${path}`)).status;
        expect(await status('ready')).toBe(200);

        const acknowledged: string[] = [];
        let producing = true;
        const produce = async (options?: object) => {
          while (producing) {
            await client.add('sleep', 20, options).then(
              (id) => acknowledged.push(id),
              () => undefined,
            );
            await sleep(40);
          }
        };
        const producers = Promise.all([
          produce(),
          produce({ delay: 100 }),
          produce({ concurrencyLimit: { key: 'k', max: 5 } }),
        ]);
        const held = await client.add('hold');
        try {
          await worker.noted('ran', held);
          await until(() => worker.notes('completed').length >= 20);

          await server.stop('immediate');
          worker.release();
          await until(async () => (await status('ready')) === 503);
          await sleep(1.5 * BRISK.aliveThreshold);
          expect([await status('ready'), await status('alive')]).toEqual([503, 200]);

          await server.start();
          await until(async () => (await status('ready')) === 200);
          const before = acknowledged.length;
          await until(() => acknowledged.length >= before + 20);
        } finally {
          producing = false;
          await producers;
        }

        await client.reached('completed', held, ...acknowledged);
        for (const id of [held, ...acknowledged]) expect(worker.notes('ran', id)).toHaveLength(1);

        const ticks = async () => (await client.solidQueue.queue('ticks').counts()).ready;
        const ticksBefore = await ticks();
        const pruned = await client.add('quick', null, { delay: '1h' });
        await client.solidQueue.cancel(pruned);
        await until(async () => (await client.solidQueue.getJob(pruned)) === null);
        await until(async () => (await ticks()) > ticksBefore);
        await until(async () => (await client.solidQueue.stats()).processes[0]!.alive);
        expect(worker.child.running).toBe(true);
      },
      120_000,
    );
  },
  ['postgres', 'mysql'],
);

needs('postgres').test('C9: after an outage, the first worker back does not take the others for dead', async () => {
  const database = await createDatabase();
  const [early, late] = [await startProxy(database.url), await startProxy(database.url)];
  const options = { ...BRISK, heartbeatInterval: 1000, aliveThreshold: 2000 };
  const holder = await bootWorker(new TestDatabase(late.url), { options });
  const id = await holder.add('hold');
  await holder.noted('ran', id);
  const other = await bootWorker(new TestDatabase(early.url), { options });

  early.refuse();
  late.refuse();
  const living = async () =>
    (await database.query('SELECT FROM solid_queue.processes WHERE expires_at > extract(epoch FROM now()) * 1000'))
      .length;
  await until(async () => (await living()) === 0);
  early.heal();
  await until(async () => (await living()) === 1);
  late.heal();
  await until(async () => (await living()) === 2);
  holder.release();

  await holder.noted('completed', id);
  expect(other.notes('ran')).toEqual([]);
  expect(holder.logs.matching(/process\.pruned|jobs\.recovered/)).toEqual([]);
});

needs('postgres').test('C11: while sessions are read-only it backs off and reports down, then reconnects', async () => {
  const database = await createDatabase();
  const name = new URL(database.url).pathname.slice(1);
  const proxy = await startProxy(database.url);
  const worker = await bootWorker(new TestDatabase(proxy.url), { options: { ...STEADY, heartbeatInterval: 500 } });
  const health = async () => (await worker.get(SolidQueueHealthIndicator).isHealthy('queue')).queue!;
  const [held, delayed] = [await worker.add('hold'), await worker.add('quick', null, { delay: 1000 })];
  await worker.noted('ran', held);

  await database.query(`ALTER DATABASE ${name} SET default_transaction_read_only = on`);
  proxy.cut();
  worker.release();
  await until(async () => /read-only/.test((await health()).message));
  expect((await health()).status).toBe('down');
  await expect(worker.add('quick')).rejects.toThrow(/read-only/);

  let failures = 0;
  worker.solidQueue.events.on('error', () => void failures++);
  await sleep(2000);
  expect(failures).toBeGreaterThan(0);
  expect(failures).toBeLessThan(40);
  expect((await worker.job(held)).state).toBe('running');

  // Sessions opened until now stay read-only, as those to a demoted primary would.
  await database.query(`ALTER DATABASE ${name} RESET default_transaction_read_only`);
  await until(async () => (await health()).status === 'up');
  await worker.reached('completed', held, delayed, await worker.add('quick'));
  expect(worker.notes('ran')).toHaveLength(3);
});
