import { expect, test } from '@jest/globals';
import { defineJob, SolidQueueHealthIndicator } from 'nestjs-solid-queue';
import { describeEachDatabase, needs, until } from '../support/index.js';
import { begin, bootHeld } from './support.js';

const one = { concurrencyLimit: { key: 'k' } };
const ordered = { concurrencyLimit: { key: 'k', ordered: true } };

describeEachDatabase('concurrencyLimit', (kind) => {
  test('runs at most max, by priority, and says what the others wait for', async () => {
    const { queue, solidQueue, runs, end, started, inLine } = await bootHeld(kind);
    const limit = { concurrencyLimit: { key: 'k', max: 2 } };
    const [a, b, c] = await queue.addBulk(['a', 'b', 'c'].map((data) => ({ name: 'job', data, options: limit })));
    await Promise.all([runs('a'), runs('b')]);
    const urgent = await queue.add('job', 'urgent', { ...limit, priority: -1 });

    const { state, blockedBy } = await solidQueue.getJob(c.id);
    expect(state).toBe('blocked');
    expect({ ...blockedBy, holders: blockedBy.holders.sort() }).toEqual({
      type: 'concurrencyLimit',
      key: 'k',
      holders: [a.id, b.id].sort(),
    });
    expect(await queue.counts()).toMatchObject({ running: 2, blocked: 2 });
    expect((await solidQueue.list({ key: 'k', state: 'blocked' })).jobs.map(({ id }) => id)).toEqual([c.id, urgent.id]);
    expect((await solidQueue.list({ key: 'K' })).jobs).toEqual([]);

    await inLine();
    await end('a');
    await runs('urgent');
    expect(started).not.toContain('c');
    await end('b');
    await runs('c');
  });

  test('a key belongs to its queue and name unless it has a group', async () => {
    const { queue, solidQueue, runs, end, state } = await bootHeld(kind);
    await queue.add('first', 'a', one);
    await queue.add('second', 'b', one);
    await Promise.all([runs('a'), runs('b')]);

    const grouped = { concurrencyLimit: { key: 'k', group: 'g' } };
    await queue.add('first', 'c', grouped);
    await runs('c');
    const elsewhere = await solidQueue.queue('other').add('third', 'd', grouped);
    expect(await state(elsewhere)).toBe('blocked');
    await end('c');
    await until(async () => (await state(elsewhere)) === 'ready');
  });

  test("the newest job's max wins, and a definition's key comes from the data", async () => {
    const { queue, solidQueue, runs } = await bootHeld(kind);
    const Sync = defineJob<string>({ queue: 'q', name: 'job', concurrencyLimit: { key: (data) => data.slice(0, 1) } });
    await solidQueue.add(Sync, 'k1');
    await runs('k1');
    const second = await solidQueue.add(Sync, 'k2');
    expect((await solidQueue.getJob(second.id)).blockedBy).toMatchObject({ key: 'k' });
    await queue.add('job', 'k3', { concurrencyLimit: { key: 'k', max: 3 } });
    await Promise.all([runs('k2'), runs('k3')]);
    await expect(solidQueue.add(Sync, '')).rejects.toThrow(/concurrencyLimit\.key/);
  });

  test('delayed and retrying jobs hold no key, and obey it when they are due', async () => {
    const { queue, solidQueue, runs, end, reaches, openAll, inLine } = await bootHeld(kind);
    const delayed = await queue.add('job', 'delayed', { ...one, delay: '1h' });
    const retried = await queue.add('job', 'retried', { ...one, attempts: 2, backoff: 20 });
    await runs('retried');
    await queue.add('job', 'next', one);
    await inLine();
    await end('retried', new Error('once'));
    await runs('next');
    await reaches(retried, 'blocked');
    await solidQueue.runNow(delayed.id);
    await reaches(delayed, 'blocked');
    openAll();
    await Promise.all([reaches(retried, 'completed'), reaches(delayed, 'completed')]);
  });

  test('ordered ignores priority, and a retrying or delayed head holds the key', async () => {
    const { queue, runs, end, started, openAll, reaches } = await bootHeld(kind);
    await queue.add('job', 1, { ...ordered, attempts: 2, backoff: 100, priority: 9 });
    await queue.add('job', 2, { ...ordered, delay: 400 });
    const last = await queue.add('job', 3, { ...ordered, priority: -9 });
    await end(1, new Error('once'));
    await runs(1);
    openAll();
    await reaches(last, 'completed');
    expect(started).toEqual([1, 1, 2, 3]);
  });

  test('a failed ordered job holds the key until it is retried or removed, unless told to continue', async () => {
    const { queue, solidQueue, runs, end, state, reaches, started } = await bootHeld(kind);
    const [head, next] = await queue.addBulk([
      { name: 'job', data: 1, options: ordered },
      { name: 'job', data: 2, options: { concurrencyLimit: { ...ordered.concurrencyLimit, onFailure: 'continue' } } },
      { name: 'job', data: 3, options: ordered },
    ]);
    await end(1, new Error('no'));
    await reaches(head, 'failed');
    expect((await solidQueue.getJob(next.id)).blockedBy.holders).toEqual([head.id]);
    await solidQueue.retry(head.id);
    await end(1, new Error('no'));
    await reaches(head, 'failed');
    expect(await state(next)).toBe('blocked');
    await solidQueue.remove(head.id);
    await end(2, new Error('no'));
    await runs(3);
    expect(started).toEqual([1, 1, 2, 3]);
  });

  test('order survives a cancel and retry, and a newer job with a higher max', async () => {
    const { queue, solidQueue, runs, inLine, openAll, started, reaches } = await bootHeld(kind);
    const added = await queue.addBulk([1, 2, 3].map((data) => ({ name: 'job', data, options: ordered })));
    await runs(1);
    await solidQueue.cancel(added[2].id);
    await solidQueue.retry(added[2].id);
    const wide = await queue.add('job', 4, { concurrencyLimit: { key: 'k', max: 5 } });
    await inLine();
    expect((await queue.counts()).blocked).toBe(3);
    openAll();
    await reaches(wide, 'completed');
    expect(started.filter((label) => label < 4)).toEqual([1, 2, 3]);
  });

  test('K3: the next job starts once the holder has ended by cancel, removal, timeout or failure', async () => {
    const { queue, solidQueue, runs, end, state } = await bootHeld(kind);
    const labels = ['cancel', 'remove', 'timeout', 'fail', 'last'];
    const added = await queue.addBulk(
      labels.map((data) => ({ name: 'job', data, options: { ...one, timeout: data === 'timeout' ? 50 : undefined } })),
    );
    for (const [index, label] of labels.slice(0, 3).entries()) {
      const job = await runs(label);
      if (label !== 'timeout') expect(await solidQueue[label](job.id)).toBe(true);
      await until(() => job.signal.aborted);
      // The key stays taken until the handler has really returned.
      expect(await state(added[index + 1])).toBe('blocked');
      await end(label);
    }
    await end('fail', new Error('no'));
    await runs('last');
  });

  test.each([one, ordered])('C5: a retry waits for a handler that ignores its timeout (%j)', async (limit) => {
    const { queue, solidQueue, app, runs, end, reaches, started } = await bootHeld(kind);
    const added = await queue.add('job', 'stuck', { ...limit, timeout: 50, attempts: 2, backoff: 1 });
    await runs('stuck');
    await reaches(added, 'blocked');
    const { queue: health } = await app.get(SolidQueueHealthIndicator).isHealthy('queue');
    expect(health.workers[0]).toMatchObject({ running: 1, overdue: 1 });
    expect(started).toEqual(['stuck']);

    await end('stuck');
    expect((await runs('stuck')).attempt).toBe(2);
    await reaches(added, 'failed');
    expect((await solidQueue.getJob(added.id)).errors.map(({ name }) => name)).toEqual([
      'JobTimeoutError',
      'JobTimeoutError',
    ]);
  });

  test('K7: a runnable job starts behind more blocked, paused and unhandled jobs than a claim takes', async () => {
    const { queue, solidQueue, runs } = await bootHeld(kind, {
      concurrency: 2,
      options: { workers: [{ queues: '*' }] },
    });
    await solidQueue.queue('paused').pause();
    const many = (options) => Array.from({ length: 2500 }, (_, data) => ({ name: 'job', data, options }));
    await queue.addBulk(many(one));
    await solidQueue.queue('paused').addBulk(many({}));
    await queue.add('job', 'free', { concurrencyLimit: { key: 'another' } });
    await Promise.all([runs(0), runs('free')]);
    await solidQueue.cancelAll({ state: 'blocked' });
  });

  needs(kind).test('job.complete keeps the key until the handler returns', async () => {
    const { queue, dataSource, runs, end, state } = await bootHeld(kind);
    const [first, second] = await queue.addBulk(['a', 'b'].map((data) => ({ name: 'job', data, options: one })));
    const job = await runs('a');
    await dataSource.transaction((manager) => job.complete({ manager }));
    expect([await state(first), await state(second)]).toEqual(['completed', 'blocked']);
    await end('a');
    await runs('b');
  });

  needs(kind).test('K1: a job added under a held key starts when its transaction commits', async () => {
    const { queue, dataSource, runs, end, reaches } = await bootHeld(kind);
    const holder = await queue.add('job', 'a', one);
    await runs('a');
    const { manager, commit } = await begin(dataSource);
    await queue.add('job', 'b', { ...one, manager });
    await end('a');
    // SQLite has one writer, so nothing can finish there until the transaction ends.
    if (kind !== 'sqlite') await reaches(holder, 'completed');
    await commit();
    await runs('b');
  });

  needs(kind).test('K4: concurrent adds and opposed transactions meet no deadlock', async () => {
    const { queue, dataSource } = await bootHeld(kind);
    const add = (key, manager?) => queue.add('quick', key, { concurrencyLimit: { key }, manager });
    await Promise.all(Array.from({ length: 50 }, () => add('new')));
    const inTurn = (keys) =>
      dataSource.transaction(async (manager) => {
        for (const key of keys) await add(key, manager);
      });
    const orders = Array.from({ length: 8 }, (_, index) => (index % 2 ? ['A', 'B'] : ['B', 'A']));
    if (kind === 'sqlite') for (const keys of orders) await inTurn(keys);
    else await Promise.all(orders.map(inTurn));
    await until(async () => (await queue.counts()).completed === 66);
  });

  if (kind !== 'sqlite') {
    needs(kind).test("an ordered job joins its line ahead of other keys' backlog", async () => {
      const { queue, database } = await bootHeld(kind, { options: { workers: false } });
      const intake = kind === 'postgres' ? 'solid_queue.intake' : 'solid_queue_intake';
      await queue.addBulk(
        Array.from({ length: 10_000 }, (_, key) => ({
          name: 'job',
          data: key,
          options: { concurrencyLimit: { key } },
        })),
      );
      const { id } = await queue.add('job', 'ordered', ordered);
      const waiting = (await database.query(`SELECT id FROM ${intake}`)).map((row) => String(row.id));
      expect(waiting).not.toContain(id);
    });

    needs(kind).test('ordered follows the commits, even with no worker running', async () => {
      const { queue, solidQueue, dataSource, started, reaches } = await bootHeld(kind, {
        options: { autoStart: false },
      });
      const { manager, commit } = await begin(dataSource);
      const late = await queue.add('quick', 'committed second', { ...ordered, manager });
      await queue.add('quick', 'committed first', ordered);
      await commit();
      await solidQueue.start();
      await reaches(late, 'completed');
      expect(started).toEqual(['committed first', 'committed second']);
    });
  }
});
