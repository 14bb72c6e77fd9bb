import { expect, jest, test } from '@jest/globals';
import { retentionDuties } from '../../lib/maintenance/retention.js';
import { PRUNE_BATCH } from '../../lib/storage/retention-store.js';
import { millisecondsUntil } from '../../lib/storage/session.js';
import { sql, table } from '../../lib/storage/sql.js';
import { createDatabase, describeEachDatabase, onCleanup } from '../support/index.js';
import { job, openStore, times } from './support.js';

describeEachDatabase('pruning', (kind) => {
  async function withHistory(count: number) {
    const store = await openStore(await createDatabase(kind));
    const finish = async (amount: number, at: number) => {
      const [first] = await store.add(...times(amount, () => job()));
      await store.settle((await store.claim(amount)).jobs);
      await store.database.session('call', (session) =>
        session.execute(sql`UPDATE ${table('finished')} SET finished_at = ${at} WHERE id >= ${first}`),
      );
    };
    await finish(count, 1000);
    const retention = { completed: 60_000, failed: Infinity, cancelled: Infinity };
    const [duty] = retentionDuties(retention, store.database, store.moves, undefined);
    return { store, duty, finish };
  }

  test('takes every job that ended in one millisecond, across batches', async () => {
    const { store, duty } = await withHistory(PRUNE_BATCH + 1);
    expect(await duty.run()).toBe(true);
    expect(await store.counts()).toMatchObject({ completed: 0 });
  });

  test('goes on from where it got to, and later finds what was committed behind that', async () => {
    const { store, duty, finish } = await withHistory(1);
    const clock = jest.spyOn(performance, 'now').mockReturnValue(1);
    onCleanup(() => clock.mockRestore());
    await duty.run();
    await finish(1, 500);
    expect(await millisecondsUntil(store.reader, duty.dueAt())).toBeNull();

    clock.mockReturnValue(60_000);
    expect(await millisecondsUntil(store.reader, duty.dueAt())).toBeLessThan(0);
    expect(await duty.run()).toBe(true);
    expect(await store.counts()).toMatchObject({ completed: 0 });
  });

  test('spares a job that is retried, and fails again, after it was picked', async () => {
    const store = await openStore(await createDatabase(kind));
    const failure = { type: 'failed', error: { name: 'Error', message: 'No.', stack: null } } as const;
    await store.add(job(), job());
    const { jobs } = await store.claim(2);
    await store.settle(jobs, failure);
    await store.database.session('call', (session) =>
      session.execute(sql`UPDATE ${table('finished')} SET finished_at = 1000`),
    );
    const delayedMoves = {
      async move(lane, moves) {
        await store.moves.move('worker', [{ job: jobs[0], from: 'failed', outcome: { type: 'revived' } }]);
        await store.settle((await store.claim(1)).jobs, failure);
        return store.moves.move(lane, moves);
      },
    };
    const retention = { completed: Infinity, failed: 60_000, cancelled: Infinity };
    const [duty] = retentionDuties(retention, store.database, delayedMoves, { after() {} });

    await duty.run();
    expect(await store.read(jobs[0].id)).toMatchObject({ state: 'failed' });
    expect(await store.read(jobs[1].id)).toBeUndefined();
  });
});
