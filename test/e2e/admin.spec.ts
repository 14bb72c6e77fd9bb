import { expect, test } from '@jest/globals';
import { describeEachDatabase, sleep, until } from '../support/index.js';
import { afterMorePolls, bootQueue, fail, heldHandler, noJobs, reaches, refusal } from './helpers.js';

const jobs = (count: number, name = 'a') => Array.from({ length: count }, (_, data) => ({ name, data }));

describeEachDatabase('managing jobs', (kind) => {
  test('an id that no job has finds nothing and changes nothing', async () => {
    const { solidQueue } = await bootQueue(kind);
    for (const id of ['999999', '', 'abc', '1; --', '9'.repeat(40)]) {
      expect(await solidQueue.getJob(id)).toBeNull();
      expect([await solidQueue.retry(id), await solidQueue.cancel(id), await solidQueue.remove(id)]).toEqual([
        false,
        false,
        false,
      ]);
    }
  });

  test("retry restores a failed job's attempts, once, and leaves a completed job alone", async () => {
    const attempts = [];
    const { queue, solidQueue } = await bootQueue(kind, { handler: (job) => attempts.push(job.attempt) < 4 && fail() });
    const { id } = await queue.add('a', {}, { attempts: 2, backoff: 1 });
    await reaches(solidQueue, id, 'failed');

    await queue.pause();
    expect((await Promise.all([solidQueue.retry(id), solidQueue.retry(id)])).sort()).toEqual([false, true]);
    await queue.resume();
    await reaches(solidQueue, id, 'completed');

    expect(attempts).toEqual([1, 2, 1, 2]);
    expect([await solidQueue.retry(id), await solidQueue.cancel(id)]).toEqual([false, false]);
  });

  test('a cancelled or removed job never starts', async () => {
    const ran = [];
    const { queue, solidQueue } = await bootQueue(kind, {
      options: { autoStart: false },
      handler: (job) => ran.push(job.id),
    });
    const pair = () =>
      queue.addBulk([
        { name: 'ready', data: {} },
        { name: 'scheduled', data: {}, options: { delay: 200 } },
      ]);
    for (const { id } of await pair()) expect(await solidQueue.cancel(id)).toBe(true);
    for (const { id } of await pair()) expect(await solidQueue.remove(id)).toBe(true);

    await solidQueue.start();
    const last = await queue.add('last', {}, { delay: 200 });
    await solidQueue.waitFor(last.id);
    expect(ran).toEqual([last.id]);
    expect(await queue.counts()).toEqual({ ...noJobs, cancelled: 2, completed: 1 });
  });

  test.each(['cancel', 'remove'] as const)(
    '%s aborts a job that another process runs, and drops its result',
    async (action) => {
      const held = heldHandler();
      const worker = await bootQueue(kind, { handler: held.handler, options: { heartbeatInterval: '100ms' } });
      const { queue, solidQueue } = await bootQueue(kind, { database: worker.database });
      const { id } = await queue.add('a', {}, { attempts: 3 });
      await until(() => held.jobs.length);

      expect(await solidQueue[action](id)).toBe(true);
      await until(() => held.jobs[0].signal.aborted);
      held.release('late');
      await afterMorePolls(worker.solidQueue);

      expect(await queue.counts()).toEqual({ ...noJobs, cancelled: action === 'cancel' ? 1 : 0 });
      expect((await solidQueue.getJob(id))?.result ?? null).toBeNull();
      expect(held.jobs).toHaveLength(1);
    },
  );

  test('list filters by queue, name, state, key and time', async () => {
    const { queue, solidQueue } = await bootQueue(kind);
    await queue.add('welcome', 'a');
    await queue.add('digest', 'b', { delay: '1h', unique: { key: 'ada' } });
    await sleep(5);
    const { enqueuedAt } = await solidQueue.getJob((await solidQueue.queue('sms').add('welcome', 'c')).id);
    const found = async (filter) =>
      (await solidQueue.list(filter)).jobs
        .map((job) => job.data)
        .sort()
        .join('');

    expect(await found({})).toBe('abc');
    expect(await found({ queue: 'mail' })).toBe('ab');
    expect(await found({ name: 'welcome' })).toBe('ac');
    expect(await found({ state: 'ready' })).toBe('ac');
    expect(await found({ state: 'scheduled', queue: 'mail' })).toBe('b');
    expect(await found({ key: 'ada' })).toBe('b');
    expect(await found({ since: enqueuedAt })).toBe('c');
    expect(await found({ until: enqueuedAt })).toBe('ab');
    expect(await found({ queue: 'sms', name: 'digest' })).toBe('');
    expect(await refusal(found({ status: 'failed' }))).toMatch(/status.*state/);
    expect(await refusal(found({ state: 'waiting' }))).toMatch(/'waiting'.*'ready'/);
    expect(await refusal(solidQueue.list({}, { cursor: 'page 2' }))).toContain('cursor');
  });

  test('paging meets every job once, in each state', async () => {
    const { queue, solidQueue } = await bootQueue(kind, {
      options: { autoStart: false },
      handler: (job) => job.data % 2 && fail(),
    });
    const paged = async (filter) => {
      const seen = [];
      let cursor;
      do {
        const page = await solidQueue.list(filter, { limit: 4, cursor });
        seen.push(...page.jobs.map((job) => job.data));
        cursor = page.cursor;
      } while (cursor);
      return seen.sort((a, b) => a - b);
    };
    const all = [...Array(20).keys()];
    await queue.addBulk(all.map((data) => ({ name: `name ${data % 3}`, data, options: { priority: (data % 4) - 2 } })));
    await solidQueue.queue('sms').addBulk(all.map((data) => ({ name: 'a', data, options: { delay: '1h' } })));

    for (const filter of [{ queue: 'mail' }, { state: 'ready' }, { state: 'scheduled' }])
      expect(await paged(filter)).toEqual(all);
    await solidQueue.start();
    await until(
      async () => (await paged({ state: 'failed' })).length + (await paged({ state: 'completed' })).length === 20,
    );
    expect(await paged({ state: 'failed' })).toEqual(all.filter((data) => data % 2));
  });

  test('the bulk calls count what they change, over several batches, and touch nothing else', async () => {
    const { queue, solidQueue } = await bootQueue(kind);
    await queue.addBulk([...jobs(2100), ...jobs(2, 'other'), { name: 'a', data: 0, options: { delay: '1h' } }]);
    await solidQueue.queue('sms').add('a');

    expect(await solidQueue.cancelAll({ queue: 'mail', name: 'a' })).toBe(2101);
    expect(await queue.counts()).toEqual({ ...noJobs, cancelled: 2101, ready: 2 });

    expect(await refusal(solidQueue.removeAll({ queue: 'mail' } as any))).toContain('state');
    expect(await solidQueue.removeAll({ state: 'cancelled' })).toBe(2101);
    expect((await solidQueue.list()).jobs).toHaveLength(3);
  });

  test('retryAll retries each match once, although they fail again meanwhile', async () => {
    let runs = 0;
    const { queue, solidQueue } = await bootQueue(kind, { concurrency: 10, handler: () => fail(`run ${++runs}`) });
    await queue.addBulk([...jobs(1100), ...jobs(1, 'other')]);
    const allFailed = () =>
      until(async () => (await queue.counts()).failed === 1101, { timeout: 40_000, interval: 50 });
    await allFailed();

    expect(await solidQueue.retryAll({ name: 'a' })).toBe(1100);
    await allFailed();
    expect(runs).toBe(1101 + 1100);
  });
});
