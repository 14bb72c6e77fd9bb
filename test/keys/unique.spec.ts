import { expect, test } from '@jest/globals';
import { describeEachDatabase, needs, sleep, until } from '../support/index.js';
import { begin, bootHeld } from './support.js';

const pending = { unique: { key: 'k' } };
const unfinished = { unique: { key: 'k', while: 'unfinished' as const } };

describeEachDatabase('unique', (kind) => {
  test('concurrent and bulk adds of one key make one job, and keys are case-sensitive', async () => {
    const { queue } = await bootHeld(kind, { options: { workers: false } });
    const results = await Promise.all(Array.from({ length: 20 }, (_, data) => queue.add('job', data, pending)));
    expect(new Set(results.map(({ id }) => id)).size).toBe(1);
    expect(results.filter(({ duplicate }) => !duplicate)).toHaveLength(1);

    const bulk = await queue.addBulk(
      ['k', 'K', 'K', 'k '].map((key) => ({ name: 'job', data: key, options: { unique: { key } } })),
    );
    expect(bulk.map(({ duplicate }) => duplicate)).toEqual([true, false, true, false]);
    expect([bulk[0].id, bulk[2].id]).toEqual([results[0].id, bulk[1].id]);
    expect((await queue.counts()).ready).toBe(3);
  });

  test('K6: a pending key is free from the first start, and a retry does not take it back', async () => {
    const { queue, runs, end, reaches } = await bootHeld(kind);
    const first = await queue.add('job', 'first', { ...pending, attempts: 2, backoff: 1 });
    await runs('first');
    const twin = await queue.add('job', 'twin', { ...pending, delay: '1h' });
    expect(twin.duplicate).toBe(false);
    await end('first', new Error('once'));
    await end('first');
    await reaches(first, 'completed');
    expect(await queue.add('job', 'third', pending)).toEqual({ id: twin.id, duplicate: true });
  });

  test('an unfinished key is held through retries, and freed by failure, cancel or removal', async () => {
    const { queue, solidQueue, runs, end, reaches } = await bootHeld(kind);
    const first = await queue.add('job', 'a', { ...unfinished, attempts: 2, backoff: 1 });
    await end('a', new Error('once'));
    await runs('a');
    expect(await queue.add('job', 'b', unfinished)).toEqual({ id: first.id, duplicate: true });
    await end('a', new Error('twice'));
    await reaches(first, 'failed');

    for (const action of ['cancel', 'remove']) {
      const added = await queue.add('job', action, { ...unfinished, delay: '1h' });
      expect(added.duplicate).toBe(false);
      await solidQueue[action](added.id);
    }
    await solidQueue.retry(first.id);
    expect(await queue.add('job', 'c', unfinished)).toEqual({ id: first.id, duplicate: true });
  });

  test('debounce replaces the data and restarts the delay, up to maxWait', async () => {
    const { queue, solidQueue, runs, started } = await bootHeld(kind, { options: { autoStart: false } });
    const first = await queue.add('job', 'old', { unique: { key: 'k', debounce: { delay: 1 } } });
    const before = Date.now();
    expect(await queue.add('job', 'new', { unique: { key: 'k', debounce: { delay: 400 } } })).toEqual({
      id: first.id,
      duplicate: true,
    });
    await solidQueue.start();
    await runs('new');
    expect(Date.now() - before).toBeGreaterThanOrEqual(400);
    expect(started).toEqual(['new']);

    const capped = { unique: { key: 'capped', debounce: { delay: '2h', maxWait: '1h' } } };
    const { id } = await queue.add('job', 1, capped);
    await queue.add('job', 2, capped);
    const { data, runAt, enqueuedAt } = await solidQueue.getJob(id);
    expect([data, runAt.getTime() - enqueuedAt.getTime()]).toEqual([2, 3_600_000]);
    await solidQueue.runNow(id);
    await runs(2);
  });

  for (const count of [1, 3])
    needs(kind).test(`K5: the second transaction gets the key that the first rolls back (${count} jobs)`, async () => {
      const { queue, dataSource } = await bootHeld(kind, { options: { workers: false } });
      const jobs = Array.from({ length: count }, (_, key) => ({
        name: 'job',
        data: key,
        options: { unique: { key } },
      }));
      const first = await begin(dataSource);
      await queue.addBulk(jobs, { manager: first.manager });
      // SQLite gives an app one connection, so its second writer is the queue's own.
      const second =
        kind === 'sqlite' ? queue.addBulk(jobs) : dataSource.transaction((manager) => queue.addBulk(jobs, { manager }));
      await first.rollback();
      expect((await second).map(({ duplicate }) => duplicate)).toEqual(jobs.map(() => false));

      await dataSource.transaction(async (manager) => {
        expect((await queue.addBulk(jobs, { manager })).map(({ duplicate }) => duplicate)).toEqual(
          jobs.map(() => true),
        );
        await queue.add('job', 'after the duplicates', { manager });
      });
      expect((await queue.counts()).ready).toBe(count + 1);
    });

  test('a duplicate never brings the start forward', async () => {
    const { queue, solidQueue } = await bootHeld(kind, { options: { workers: false } });
    const { id } = await queue.add('job', 1, { unique: { key: 'k', debounce: { delay: '1h' } } });
    const { runAt } = await solidQueue.getJob(id);
    await queue.add('job', 2, { unique: { key: 'k', debounce: { delay: 1 } } });
    expect(await solidQueue.getJob(id)).toMatchObject({ data: 2, runAt });
  });

  test('the next job of an unfinished key waits for a handler that outlives its job', async () => {
    const { queue, solidQueue, runs, end, reaches, started } = await bootHeld(kind);
    const first = await queue.add('job', 'a', unfinished);
    await runs('a');
    await solidQueue.cancel(first.id);
    await reaches(queue.add('job', 'b', unfinished), 'scheduled');
    expect(started).toEqual(['a']);
    await end('a');
    await runs('b');
  });

  if (kind !== 'sqlite') {
    needs(kind).test('a key that is always locked by one adder or another still runs and finishes', async () => {
      const { queue, solidQueue, dataSource } = await bootHeld(kind);
      let adding = true;
      const keepAdding = async (options) => {
        while (adding)
          await dataSource.transaction((manager) =>
            queue.add('quick', null, { ...options, manager }).then(() => sleep(5)),
          );
      };
      await Promise.all([
        queue.add('quick', null, { ...pending, delay: 300 }),
        queue.add('quick', null, { unique: { key: 'u', while: 'unfinished' }, delay: 300 }),
      ]);
      const adders = [1, 2, 3].flatMap(() => [
        keepAdding(pending),
        keepAdding({ unique: { key: 'u', while: 'unfinished' } }),
      ]);
      const finished = async (key) => (await solidQueue.list({ key, state: 'completed' })).jobs.length > 0;
      await until(async () => (await finished('k')) && finished('u')).finally(() => (adding = false));
      expect((await Promise.allSettled(adders)).filter(({ status }) => status === 'rejected')).toEqual([]);
    });

    needs(kind).test('bulks larger than a statement take their keys in one order', async () => {
      const { queue, dataSource } = await bootHeld(kind, { options: { workers: false } });
      const jobs = Array.from({ length: 100 }, (_, key) => ({
        name: 'job',
        data: 'x'.repeat(80_000),
        options: { unique: { key } },
      }));
      const add = (list) => dataSource.transaction((manager) => queue.addBulk(list, { manager }));
      await Promise.all([add(jobs), add(jobs.toReversed())]);
      expect((await queue.counts()).ready).toBe(100);
    });

    needs(kind).test('calls that wait for a held key hold up nothing else', async () => {
      const { queue, solidQueue, dataSource, end, reaches } = await bootHeld(kind);
      const limit = { concurrencyLimit: { key: 'c' } };
      const failed = await queue.add('job', 'a', { ...unfinished, ...limit });
      await end('a', new Error('no'));
      await reaches(failed, 'failed');
      const { manager, commit } = await begin(dataSource);
      const holder = await queue.add('job', 'holder', { ...unfinished, delay: '1h', manager });

      const retried = solidQueue.retry(failed.id);
      const waiting = Array.from({ length: 20 }, () => queue.add('job', 'waiting', unfinished));
      const other = await queue.add('job', 'other', { unique: { key: 'other' }, ...limit });
      await end('other');
      await reaches(other, 'completed');
      await commit();
      expect(await retried).toBe(true);
      expect(new Set((await Promise.all(waiting)).map(({ id }) => id))).toEqual(new Set([holder.id]));
    });

    needs(kind).test('a duplicate found in a transaction waits for it, and holds up no other job', async () => {
      const { queue, solidQueue, dataSource, started, reaches } = await bootHeld(kind, {
        concurrency: 1,
        options: { autoStart: false },
      });
      const original = await queue.add('quick', 'original', pending);
      const { manager, commit } = await begin(dataSource);
      expect((await queue.add('quick', 'duplicate', { ...pending, manager })).duplicate).toBe(true);
      await solidQueue.start();
      await reaches(queue.add('quick', 'other'), 'completed');
      expect(started).toEqual(['other']);
      await commit();
      await reaches(original, 'completed');
    });

    needs(kind).test('a running job found as a duplicate in a transaction holds up no other outcome', async () => {
      const { queue, dataSource, runs, end, reaches } = await bootHeld(kind);
      const original = await queue.add('job', 'a', unfinished);
      await runs('a');
      const { manager, commit } = await begin(dataSource);
      expect((await queue.add('job', 'b', { ...unfinished, manager })).duplicate).toBe(true);
      await end('a');
      await reaches(queue.add('quick', 'other'), 'completed');
      await commit();
      await reaches(original, 'completed');
      expect(await until(() => queue.add('job', 'c', unfinished))).toMatchObject({ duplicate: false });
    });
  }
});
