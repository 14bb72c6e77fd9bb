import { expect, test } from '@jest/globals';
import pg from 'pg';
import { createDatabase, gate, needs, onCleanup, startProxy, TestDatabase, until } from '../support/index.js';
import { bootProducer, bootWorker, NO_POLLING } from '../wake-up/app.js';
import { sessions, setTimings } from '../wake-up/support.js';

/** Hears the channel that the database's one listener is on. */
async function overhear(database: TestDatabase) {
  const [{ query: listen }] = await sessions(database);
  const client = new pg.Client(database.url);
  await client.connect();
  onCleanup(() => client.end());
  const payloads: string[] = [];
  client.on('notification', ({ payload }) => payloads.push(payload!));
  await client.query(listen);
  /** Everything that has been notified so far, as notifications come ahead of a later reply. */
  return () => client.query('SELECT 1').then(() => payloads);
}

needs('postgres').describe('signals under load and in transactions', () => {
  test("W5: 64 enqueuers send signals bounded by time, none on a caller's connection, and no job data", async () => {
    const window = 50;
    setTimings({ window });
    const database = await createDatabase();
    const worker = await bootWorker(database, NO_POLLING, { concurrency: 20 });
    await worker.asleep();
    const signals = await overhear(database);
    const proxy = await startProxy(database.url);
    const producer = await bootProducer(new TestDatabase(proxy.url));
    const data = { to: 'private@example.com' };

    const start = performance.now();
    const enqueuers = Array.from({ length: 64 }, async (_, index) => {
      for (let count = 0; count < 8; count++) {
        if (index % 2) await producer.queue.add('job', data);
        else {
          await producer.dataSource.transaction(async (manager) => {
            await manager.query("SELECT 'a caller'");
            await producer.queue.add('job', data, { manager });
          });
        }
      }
    });
    await Promise.all(enqueuers);
    await until(() => worker.ran.length === 512);

    const sent = await signals();
    expect(sent.length).toBeGreaterThan(0);
    expect(sent.length).toBeLessThanOrEqual((performance.now() - start) / window + 1);
    expect(sent.join()).not.toContain('private');
    const callers = [...proxy.links].filter((link) => link.sent.includes('a caller'));
    expect(callers.length).toBeGreaterThan(0);
    expect(callers.filter((link) => /pg_notify|solid_queue_[0-9a-f]{16}/.test(link.sent))).toEqual([]);
  });

  test('W6: a second job inside the coalescing window is not left to the poll', async () => {
    const database = await createDatabase();
    const [worker, producer] = [await bootWorker(database, NO_POLLING), await bootProducer(database)];
    await Promise.all([worker.asleep(), producer.selector.capability()]);
    const signals = await overhear(database);
    setTimings({ window: 1500 });
    await worker.runs(await producer.queue.add('first', {}));
    await worker.asleep();
    await worker.runs(await producer.queue.add('second', {}));
    expect(await signals()).toHaveLength(2);
  });

  test.each(['commits', 'rolls back'])('W10: no signal before the outer transaction %s', async (ending) => {
    const database = await createDatabase();
    const sent: string[] = [];
    const wakeUpAdapter = { signal: (queues: string[]) => sent.push(...queues), subscribe() {} };
    const app = await bootWorker(database, { ...NO_POLLING, wakeUpAdapter });
    await app.asleep();
    // Signals leave in order, so once a marker has left, any earlier one has.
    const flush = async (marker: string) => {
      await app.solidQueue.queue(marker).add('job', {});
      await until(() => sent.includes(marker));
    };

    const outer = app.dataSource.createQueryRunner();
    onCleanup(() => outer.release());
    await outer.startTransaction();
    const job = await outer.manager.transaction((manager) => app.queue.add('job', {}, { manager }));
    await flush('before');
    expect(sent).toEqual(['before']);

    await (ending === 'commits' ? outer.commitTransaction() : outer.rollbackTransaction());
    await flush('after');
    expect(sent.includes('mail')).toBe(ending === 'commits');
    if (ending === 'commits') await app.runs(job);
    else expect([await app.solidQueue.getJob(job.id), app.ran]).toEqual([null, []]);
  });
});

test('W8: 5,000 ready jobs drain with no signal and no second poll interval', async () => {
  const database = await createDatabase();
  const { queue } = await bootProducer(database, { wakeUpAdapter: 'in_process' });
  await queue.addBulk(Array.from({ length: 5000 }, () => ({ name: 'job', data: {} })));
  const worker = await bootWorker(database, { ...NO_POLLING, wakeUpAdapter: 'in_process' }, { concurrency: 5 });
  await until(() => worker.ran.length >= 5000, { timeout: 50_000 });
  expect(new Set(worker.ran).size).toBe(5000);
});

needs('postgres').describe('W9: a sleeping worker', () => {
  test("starts another process's delayed job when it is due, never early", async () => {
    const database = await createDatabase();
    let startedAt = 0;
    const worker = await bootWorker(database, NO_POLLING, { handle: () => void (startedAt = Date.now()) });
    const producer = await bootProducer(database);
    await worker.asleep();
    const addedAt = Date.now();
    await worker.runs(await producer.queue.add('job', {}, { delay: 300 }));
    expect(startedAt - addedAt).toBeGreaterThanOrEqual(300);
  });

  test('starts a retry that another, busy process scheduled, never early', async () => {
    const database = await createDatabase();
    const [failure, end] = [gate(), gate()];
    const failing = await bootWorker(
      database,
      { ...NO_POLLING, workers: [{ queues: ['urgent', 'mail'], concurrency: 1 }] },
      {
        handles: ['urgent', 'mail'],
        handle: ({ queue }) =>
          queue === 'urgent' ? end.opened : failure.opened.then(() => Promise.reject(new Error())),
      },
    );
    onCleanup(() => [failure.open(), end.open()]);
    const job = await failing.queue.add('job', {}, { attempts: 2, backoff: { type: 'fixed', delay: 300, jitter: 0 } });
    await failing.runs(job);
    await failing.solidQueue.queue('urgent').add('takes the only slot next', {});
    let startedAt = 0;
    const worker = await bootWorker(database, NO_POLLING, { handle: () => void (startedAt = Date.now()) });
    await worker.asleep();

    const failedAt = Date.now();
    failure.open();
    await worker.runs(job);
    expect(startedAt - failedAt).toBeGreaterThanOrEqual(300);
  });
});
