import { expect, test } from '@jest/globals';
import { Processor } from 'nestjs-solid-queue';
import { bootApp } from '../support/app.js';
import { createDatabase, describeEachDatabase, until } from '../support/index.js';
import { Mail, many } from './support.js';

@Processor('any')
class Any {
  process() {}
}

describeEachDatabase('insights', (kind) => {
  const boot = async (options = {}) =>
    (
      await bootApp({
        database: await createDatabase(kind),
        providers: [Mail, Any],
        options: { heartbeatInterval: 100, shutdownTimeout: 50, ...options },
      })
    ).solidQueue;

  test('finds the due jobs that no live process handles', async () => {
    const solidQueue = await boot();
    expect(await solidQueue.insights.unhandled()).toEqual([]);
    await Promise.all(['mail', 'any'].map((queue) => solidQueue.queue(queue).pause()));
    await solidQueue.queue('mail').addBulk([...many(2, 'echo'), ...many(3, "zé 'x'"), ...many(1, 'alpha')]);
    await solidQueue.queue('any').add('whatever');
    await solidQueue
      .queue('nobody')
      .addBulk([...many(2, 'a'), ...many(2, 'a', { delay: 20 }), ...many(1, 'later', { delay: '1h' })]);

    await until(async () => (await solidQueue.insights.unhandled())[0].count === 4);
    expect(await solidQueue.insights.unhandled()).toEqual([
      { queue: 'nobody', name: 'a', count: 4, capped: false },
      { queue: 'mail', name: "zé 'x'", count: 3, capped: false },
      { queue: 'mail', name: 'alpha', count: 1, capped: false },
    ]);

    expect(await solidQueue.insights.unhandled({ queue: 'mail' })).toMatchObject([{ count: 3 }, { count: 1 }]);
    expect(await solidQueue.insights.unhandled({ limit: 1 })).toHaveLength(1);

    await solidQueue.stop();
    expect(await solidQueue.insights.unhandled()).toHaveLength(5);
  });

  test('stops counting unhandled jobs, and says so', async () => {
    const solidQueue = await boot();
    const names = Array.from({ length: 499 }, (_, index) => ({ name: `name-${index}`, data: {} }));
    await solidQueue.queue('nobody').addBulk([...names, ...many(150, 'big')]);
    const unhandled = await solidQueue.insights.unhandled();
    expect(unhandled).toHaveLength(500);
    expect(unhandled.filter(({ capped }) => capped)).toEqual([
      { queue: 'nobody', name: 'big', count: 100, capped: true },
    ]);
  });

  test('groups failures by error, and charts throughput', async () => {
    const solidQueue = await boot();
    const failing = ['full\nat line 1', 'gone', 'full\nat line 2'].map((message) => ({
      name: 'bounce',
      data: { message },
      options: { attempts: 1 },
    }));
    const added = await solidQueue.queue('mail').addBulk([...failing, ...many(4, 'echo')]);
    const sum = async (field, options?) =>
      (await solidQueue.insights.throughput(options)).reduce((total, point) => total + point[field], 0);
    await until(async () => (await sum('completed')) === 4 && (await sum('failed')) === 3);

    expect((await solidQueue.insights.failures()).groups).toMatchObject([
      { queue: 'mail', error: 'Error: full', count: 2, capped: false, newestJobId: added[2].id },
      { queue: 'mail', error: 'Error: gone', count: 1 },
    ]);
    expect(await solidQueue.insights.failures({ queue: 'any' })).toEqual({ groups: [], omittedQueues: 0 });
    expect(await sum('started', { queue: 'mail' })).toBe(7);
    expect(await sum('started', { queue: 'any' })).toBe(0);
    const points = await solidQueue.insights.throughput({ minutes: 10 });
    expect(points).toHaveLength(10);
    expect(points[0].meanWaitMs).toBeNull();
    expect(points.find(({ started }) => started > 0).meanWaitMs).toBeGreaterThanOrEqual(0);
    await expect(solidQueue.insights.throughput({ minutes: 0 })).rejects.toThrow(/minutes/);
  });

  test('reads the latest failures of the queues that failed last, and says what it left out', async () => {
    const database = await createDatabase(kind);
    const { solidQueue } = await bootApp({ database, options: { workers: false } });
    await solidQueue.stats();
    const queues = [...Array.from({ length: 102 }, (_, index) => `queue-${index}`), ...Array(150).fill('busy')];
    const rows = queues.map((queue, index) => `(${index + 1}, ${index}, '${queue}', 'failed', 'Error: x')`);
    await database.query(
      `INSERT INTO solid_queue${kind === 'postgres' ? '.' : '_'}finished (id, finished_at, queue, state, error) VALUES ${rows}`,
    );

    const { groups, omittedQueues } = await solidQueue.insights.failures();
    expect([groups.length, omittedQueues]).toEqual([100, 3]);
    expect(groups[0]).toMatchObject({ queue: 'busy', count: 100, capped: true, newestJobId: '252' });
    expect(groups.at(-1)).toMatchObject({ queue: 'queue-3', count: 1, capped: false });
  });

  test('says what each process is running', async () => {
    const solidQueue = await boot();
    const { id } = await solidQueue.queue('mail').add('slow');
    await until(async () => (await solidQueue.getJob(id)).state === 'running');
    expect(await solidQueue.insights.processes()).toMatchObject([
      { pid: process.pid, running: 1, jobs: [{ id, queue: 'mail', name: 'slow', claimedAt: expect.any(Date) }] },
    ]);
  });

  test('pages through batches, newest first', async () => {
    const solidQueue = await boot();
    const ids = [];
    for (let count = 0; count < 3; count++) ids.unshift((await solidQueue.batch({}, () => undefined)).id);
    const first = await solidQueue.insights.batches({ limit: 2 });
    const second = await solidQueue.insights.batches({ limit: 2, cursor: first.cursor });
    expect([...first.batches, ...second.batches].map(({ id }) => id)).toEqual(ids);
    expect(second.cursor).toBeNull();
  });
});
