import { expect, test } from '@jest/globals';
import { Controller, Get, Injectable } from '@nestjs/common';
import {
  defineJob,
  Job,
  OnJobEvent,
  Process,
  Processor,
  SolidQueue,
  SolidQueueHealthIndicator,
  SolidQueueModule,
} from 'nestjs-solid-queue';
import { defer } from 'rxjs';
import { LANES } from '../../lib/storage/dialect.js';
import { Database } from '../../lib/storage/database.js';
import { begin, bootHeld } from '../keys/support.js';
import { bootApp } from '../support/app.js';
import { createDatabase, gate, needs, sleep, until } from '../support/index.js';

const healthOf = async (app, options?) => (await app.get(SolidQueueHealthIndicator).isHealthy('queue', options)).queue;

test('a module that is wired wrongly stops the boot, with the cure', async () => {
  const database = await createDatabase();
  @Injectable()
  class Forgotten {
    @Process('mail')
    send() {}
  }
  await expect(bootApp({ database, providers: [Forgotten] })).rejects.toThrow(/Forgotten.*no @Processor/);
  await expect(bootApp({ database, imports: [SolidQueueModule.forRoot({ workers: false })] })).rejects.toThrow(
    /imported twice/,
  );
  await expect(bootApp({ database, options: null, queues: ['q'] })).rejects.toThrow(/forRoot\(\) is not imported/);
});

test('unknown or bad options of the other calls are refused, and take no pod out of service', async () => {
  const { solidQueue, app } = await bootHeld('postgres');
  await expect(solidQueue.stats({ countLimit: 1.5 })).rejects.toThrow(/countLimit/);
  await expect(solidQueue.retryAll({}, { limit: 1 } as any)).rejects.toThrow(/limit/);
  expect(await healthOf(app, { maxLatency: '1s' })).toMatchObject({
    status: 'degraded',
    message: expect.stringContaining('maxLatency'),
  });
});

needs('postgres').test('a query runner is not taken for its manager', async () => {
  const { queue, dataSource } = await bootHeld('postgres');
  const { manager } = await begin(dataSource);
  await expect(queue.add('job', 1, { manager: manager.queryRunner })).rejects.toThrow(/queryRunner\.manager/);
});

test('an Observable that a handler returns is run', async () => {
  @Processor('q')
  class Reactive {
    process(job: Job<number>) {
      const doubled = defer(async () => job.data * 2);
      return job.name === 'async' ? Promise.resolve(doubled) : doubled;
    }
  }
  const { solidQueue } = await bootApp({ database: await createDatabase(), providers: [Reactive] });
  for (const name of ['sync', 'async'])
    expect(await solidQueue.waitFor((await solidQueue.queue('q').add(name, 21)).id)).toBe(42);
});

test("logs name an error's class, and nothing of a thrown object", async () => {
  class PaymentError extends Error {}
  const { queue, end, app } = await bootHeld('postgres');
  await queue.addBulk([1, 2].map((data) => ({ name: 'job', data })));
  await end(1, new PaymentError('secret'));
  await end(2, { name: 'secret' } as Error);
  await until(() => app.logs.matching('job.failed').length === 2);
  expect(app.logs.text).toContain('PaymentError');
  expect(app.logs.text).not.toContain('secret');
});

test('a cancel and a quick retry raise no alarm of a lost claim', async () => {
  const { queue, runs, end, reaches, app, database } = await bootHeld('postgres', {
    concurrency: 1,
    options: { wakeUpAdapter: 'in_process', heartbeatInterval: '1m', aliveThreshold: '5m', pollingInterval: 50 },
  });
  const { solidQueue: operator } = await bootApp({
    database,
    options: { workers: false, wakeUpAdapter: 'in_process' },
  });
  const added = await queue.add('job', 'a');
  const job = await runs('a');
  await operator.cancel(added.id);
  await operator.retry(added.id);
  await end('a');
  await until(() => job.signal.aborted);
  await end('a');
  await reaches(added, 'completed');
  expect([job.signal.reason.name, app.logs.matching('claim_lost')]).toEqual(['JobCancelledError', []]);
});

test('health says when every slot is held by a handler that ignores its timeout', async () => {
  const { queue, app, reaches } = await bootHeld('postgres', { concurrency: 1 });
  await reaches(queue.add('job', 'stuck', { timeout: 20 }), 'failed');
  expect(await healthOf(app)).toMatchObject({
    status: 'degraded',
    message: expect.stringContaining('slots are all held'),
  });
});

needs('postgres').test('health is down while claims keep failing, though the database answers', async () => {
  const { queue, app, database, runs } = await bootHeld('postgres');
  await database.query('ALTER FUNCTION solid_queue.claim RENAME TO broken');
  await queue.add('job', 'a');
  await until(async () => /Claiming jobs keeps failing/.test((await healthOf(app)).message), { interval: 100 });
  expect((await healthOf(app)).status).toBe('down');
  await database.query('ALTER FUNCTION solid_queue.broken RENAME TO claim');
  await runs('a');
  expect((await healthOf(app)).status).toBe('up');
});

test('shutdown waits for listeners, and not for a request that waits for a job that will not run', async () => {
  const [listening, requested] = [gate(), gate()];
  let listened = false;
  @Processor('q')
  class Listening {
    process() {}
    @OnJobEvent('completed')
    async report() {
      listening.open();
      await sleep(300);
      listened = true;
    }
  }
  @Controller()
  class Waiting {
    constructor(private readonly solidQueue: SolidQueue) {}
    @Get()
    async wait() {
      const { id } = await this.solidQueue.queue('unhandled').add('job');
      requested.open();
      return this.solidQueue.waitFor(id).catch((error) => error.message);
    }
  }
  const app = await bootApp({
    database: await createDatabase(),
    providers: [Listening],
    controllers: [Waiting],
    http: true,
  });
  const response = fetch(app.url).then((answer) => answer.text());
  await app.solidQueue.queue('q').add('job');
  await Promise.all([listening.opened, requested.opened]);

  await app.solidQueue.stop();
  expect(listened).toBe(true);
  // What Nest calls before it waits for the server's open requests.
  await (app.app as any).callBeforeShutdownHook();
  expect(await response).toMatch(/shut down before job/);
});

test("a declared task and a batch's callback get their definition's options", async () => {
  const Report = defineJob({ queue: 'q', name: 'report', attempts: 4 });
  const attempts = new Map();
  @Processor('q')
  class Reports {
    @Process(Report)
    report(job: Job) {
      attempts.set(job.batchId ? 'callback' : 'tick', job.maxAttempts);
    }
  }
  const recurring = { report: { schedule: 'every second', name: 'report' } };
  const { solidQueue } = await bootApp({
    database: await createDatabase(),
    providers: [Reports],
    options: { recurring },
  });
  await solidQueue.batch({ onFinish: { queue: 'q', name: Report } }, () => {});
  await until(() => attempts.size === 2);
  expect([...attempts.values()]).toEqual([4, 4]);
});

needs('postgres').test(
  "keyed jobs are stored through a client that ignores a query's types, as pg-native does",
  async () => {
    const { queue, dataSource, runs } = await bootHeld('postgres');
    const { manager, commit } = await begin(dataSource);
    const client = await manager.queryRunner.connect();
    const query = client.query.bind(client);
    client.query = (config, ...rest) => query(config.types ? { ...config, types: undefined } : config, ...rest);
    const added = await queue.add('job', 'a', { unique: { key: 1 }, concurrencyLimit: { key: 1 }, manager });
    await commit();
    expect([added.duplicate, (await runs('a')).id]).toEqual([false, added.id]);
  },
);

needs('postgres').test('claims stay READ COMMITTED where the database defaults to SERIALIZABLE', async () => {
  const database = await createDatabase();
  await database.query(
    `ALTER DATABASE ${new URL(database.url).pathname.slice(1)} SET default_transaction_isolation = serializable`,
  );
  const { queue, reaches } = await bootHeld('postgres', { database });
  await database.query(`CREATE TABLE levels (level text);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN INSERT INTO levels VALUES (current_setting('transaction_isolation')); RETURN NULL; END $$;
    CREATE TRIGGER note AFTER INSERT OR DELETE ON solid_queue.claims EXECUTE FUNCTION note()`);
  await reaches(queue.add('quick'), 'completed');
  expect(await database.query('SELECT DISTINCT level FROM levels')).toEqual([{ level: 'read committed' }]);
});

needs('postgres').test("the heartbeat goes on while the workers' connections are all taken", async () => {
  const { app, solidQueue } = await bootHeld('postgres', { options: { heartbeatInterval: 50 } });
  const released = gate();
  const taken = Array.from({ length: LANES.worker.connections }, () =>
    app.get(Database).session('worker', () => released.opened),
  );
  const beats = new Set();
  await until(async () => beats.add((await solidQueue.stats()).processes[0].heartbeatAt.getTime()).size > 3).finally(
    released.open,
  );
  expect(await Promise.all(taken)).toHaveLength(LANES.worker.connections);
});

needs('postgres').test('the heartbeat goes on while putting back a stray claim waits for a key', async () => {
  const { queue, solidQueue, dataSource, database, reaches, runs } = await bootHeld('postgres', {
    options: { heartbeatInterval: 50 },
  });
  await queue.pause();
  await reaches(queue.add('job', 'a', { concurrencyLimit: { key: 'k' } }), 'ready');
  const { manager, commit } = await begin(dataSource);
  await manager.query('SELECT FROM solid_queue.stripes FOR UPDATE');
  await database.query(`WITH taken AS (DELETE FROM solid_queue.ready RETURNING id)
    INSERT INTO solid_queue.claims SELECT p.id || '.stray', p.id, 'q', 0, 1, taken.id FROM solid_queue.processes p, taken`);
  const beats = new Set();
  await until(async () => beats.add((await solidQueue.stats()).processes[0].heartbeatAt.getTime()).size > 4, {
    timeout: 8000,
  });
  await commit();
  await queue.resume();
  expect((await runs('a')).attempt).toBe(1);
});
