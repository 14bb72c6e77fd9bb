import { expect, test } from '@jest/globals';
import { defineJob } from 'nestjs-solid-queue';
import { describeEachDatabase, needs, until } from '../support/index.js';
import { begin, bootHeld } from './support.js';

const callbacks = Object.fromEntries(
  ['onSuccess', 'onFailure', 'onFinish'].map((data) => [data, { queue: 'q', name: 'job', data }]),
);

describeEachDatabase('batches', (kind) => {
  test('report progress, and call back once after the last member', async () => {
    const { solidQueue, runs, end, started } = await bootHeld(kind);
    const Quick = defineJob<string>({ queue: 'q', name: 'quick' });
    const { id } = await solidQueue.batch(callbacks, async (batch) => {
      await batch.add('q', 'job', 'slow', { attempts: 2, backoff: 1 });
      await batch.add(Quick, 'by definition');
      await batch.addBulk([
        { queue: 'q', name: 'quick', data: 'bulk' },
        { name: Quick, data: 'bulk by definition' },
      ]);
      void batch.addBulk('q', [{ name: 'quick', data: 'not awaited' }]);
    });
    expect((await runs('slow')).batchId).toBe(id);
    await until(async () => (await solidQueue.getBatch(id)).completed === 4);
    await end('slow', new Error('once'));
    await runs('slow');
    expect(await solidQueue.getBatch(id)).toMatchObject({
      state: 'running',
      total: 5,
      pending: 1,
      completed: 4,
      failed: 0,
      cancelled: 0,
    });

    await end('slow');
    expect([(await runs('onSuccess')).batchId, (await runs('onFinish')).batchId]).toEqual([id, id]);
    expect(await solidQueue.getBatch(id)).toMatchObject({ state: 'completed', total: 5, pending: 0, completed: 5 });
    expect((await solidQueue.list({ batchId: id })).jobs).toHaveLength(5);
    expect(started.filter((label) => label.startsWith('on')).sort()).toEqual(['onFinish', 'onSuccess']);
  });

  test.each(['fail', 'cancel', 'remove'])('fail when a member ends by %s', async (how) => {
    const { solidQueue, runs, end, started } = await bootHeld(kind);
    let member;
    const { id } = await solidQueue.batch(callbacks, async (batch) => {
      await batch.add('q', 'quick', 'fine');
      member = await batch.add('q', 'job', 'member', { delay: how === 'fail' ? 0 : '1h' });
    });
    await (how === 'fail' ? end('member', new Error('no')) : solidQueue[how](member.id));
    await Promise.all([runs('onFailure'), runs('onFinish')]);
    expect(await solidQueue.getBatch(id)).toMatchObject({
      state: 'failed',
      completed: 1,
      [how === 'fail' ? 'failed' : 'cancelled']: 1,
    });
    expect(started).not.toContain('onSuccess');
  });

  test('an empty one succeeds, and a duplicate is not a member', async () => {
    const { queue, solidQueue, runs } = await bootHeld(kind);
    await queue.add('job', 'original', { unique: { key: 'k' }, delay: '1h' });
    const { id } = await solidQueue.batch(callbacks, (batch) =>
      batch.add('q', 'job', 'duplicate', { unique: { key: 'k' } }),
    );
    await runs('onSuccess');
    expect(await solidQueue.getBatch(id)).toMatchObject({ state: 'completed', total: 0 });
    expect(await solidQueue.getBatch('nonsense')).toBeNull();
  });

  test('store nothing if filling throws, and refuse members afterwards', async () => {
    const { queue, solidQueue } = await bootHeld(kind, { options: { workers: false } });
    const failing = solidQueue.batch({}, async (batch) => {
      await batch.add('q', 'job', 1);
      await batch.add('q', 'job', new Map());
    });
    await expect(failing).rejects.toThrow(/Map/);
    let kept;
    await solidQueue.batch({}, (batch) => (kept = batch));
    await expect(kept.add('q', 'job', 1)).rejects.toThrow(/already stored/);
    await expect(solidQueue.batch({ onSucces: {} } as any, () => {})).rejects.toThrow(/onSuccess/);
    const onFinish = { queue: 'q', name: 'job', options: { unique: { key: 'k' } } };
    await expect(solidQueue.batch({ onFinish } as any, () => {})).rejects.toThrow(/onFinish.options.unique/);
    expect((await queue.counts()).ready).toBe(0);
  });

  needs(kind).test("commit and roll back with the caller's transaction", async () => {
    const { solidQueue, dataSource, runs, started } = await bootHeld(kind);
    const undone = await begin(dataSource);
    const { id } = await solidQueue.batch({ ...callbacks, manager: undone.manager }, (batch) =>
      batch.add('q', 'quick', 'undone'),
    );
    await undone.rollback();
    expect(await solidQueue.getBatch(id)).toBeNull();
    await dataSource.transaction((manager) =>
      solidQueue.batch({ onFinish: callbacks.onFinish, manager }, (batch) => batch.add('q', 'quick', 'kept')),
    );
    await runs('onFinish');
    expect(started).toEqual(['kept', 'onFinish']);
  });

  test('call back once when several workers finish many small batches', async () => {
    const first = await bootHeld(kind);
    const second = await bootHeld(kind, { database: first.database });
    const members = Array.from({ length: 20 }, () => ({ name: 'quick', data: 'member' }));
    const labels = Array.from({ length: 30 }, (_, index) => index);
    await Promise.all(
      labels.map((data) =>
        first.solidQueue.batch({ onFinish: { queue: 'q', name: 'quick', data } }, (batch) =>
          batch.addBulk('q', members),
        ),
      ),
    );
    await until(async () => (await first.queue.counts()).completed === 630);
    expect([...first.started, ...second.started].filter((label) => label !== 'member').sort((a, b) => a - b)).toEqual(
      labels,
    );
  });
});
