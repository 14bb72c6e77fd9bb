import { beforeEach, expect, test } from '@jest/globals';
import { locateJobs } from '../../lib/storage/job-store.js';
import { KEYED_BATCH } from '../../lib/storage/limit-store.js';
import { findJobs } from '../../lib/storage/listing-store.js';
import type { Outcome } from '../../lib/storage/move.js';
import { beat, recoveryDueAt } from '../../lib/storage/process-store.js';
import { countJobs, readLatencies } from '../../lib/storage/queue-store.js';
import { oldestFinishedAt, pruneFinished } from '../../lib/storage/retention-store.js';
import { intakeDueAt, takeIn } from '../../lib/storage/slot-store.js';
import { createDatabase, describeEachDatabase, until } from '../support/index.js';
import { idsOf, job, openStore, type Store, times } from './support.js';

const error = { name: 'Error', message: 'no', stack: 'here' };

describeEachDatabase('a stored job', (kind) => {
  let store: Store;
  beforeEach(async () => {
    store = await openStore(await createDatabase(kind));
  });

  async function change(ids: number[], outcome: Outcome) {
    const moves = (await locateJobs(store.reader, ids)).map((job) => ({ job, from: job.state, outcome }));
    expect((await store.moves.move('call', moves)).refused.size).toBe(0);
  }

  test('is settled apart from the rest of its claim, and only once', async () => {
    const ids = await store.add(job(), job());
    const { jobs } = await store.claim(2);
    expect(await store.settle([jobs[0]], { type: 'completed', result: '{"sent":1}' })).toEqual([]);
    expect(await store.settle([jobs[0]], { type: 'failed', error })).toEqual(['lost']);

    expect(await store.read(ids[0])).toMatchObject({ state: 'completed', result: { sent: 1 }, attempt: 1 });
    expect(await store.counts()).toMatchObject({ running: 1, completed: 1, failed: 0 });
  });

  test('C3: cannot be settled by a claim that it has left', async () => {
    const [id] = await store.add(job());
    const stale = (await store.claim(1)).jobs;
    await store.settle(stale, { type: 'crashed' });
    const fresh = (await store.claim(1)).jobs;

    expect(fresh).toMatchObject([{ id, crashes: 1, attempts: 0 }]);
    expect(await store.settle(stale)).toEqual(['lost']);
    expect(await store.settle(fresh)).toEqual([]);
  });

  test('is retried, fails, and is revived', async () => {
    const [id] = await store.add(job({}, { attempts: 2 }));
    await store.settle((await store.claim(1)).jobs, { type: 'retrying', error, delay: 5 });
    const second = await until(async () => (await store.claim(1)).jobs[0]);
    expect(second.attempts).toBe(1);
    await store.settle([second], { type: 'failed', error });
    expect(await store.read(id)).toMatchObject({ state: 'failed', attempt: 2, errors: [error, error] });

    await change([id], { type: 'revived' });
    expect((await store.claim(1)).jobs).toMatchObject([{ id, attempts: 0 }]);
  });

  test('is cancelled or removed wherever it waits', async () => {
    const limited = job({}, { concurrencyLimit: { key: 'k' } });
    const ids = await store.add(job(), job({ delay: 60_000 }), limited, limited);
    await takeIn(store.database);
    ids.push(...(await store.add(limited)));
    expect(await store.counts()).toMatchObject({ ready: 2, scheduled: 1, blocked: 2 });

    await change(ids, { type: 'cancelled' });
    expect(await store.counts()).toMatchObject({ ready: 0, scheduled: 0, blocked: 0, cancelled: 5 });
    await change(ids, { type: 'removed' });
    expect(await locateJobs(store.reader, ids)).toEqual([]);
  });

  test('waits for a slot of its key, and takes the one that a finished job frees', async () => {
    const ids = await store.add(...times(5, () => job({}, { concurrencyLimit: { key: 'k', max: 2 } })));
    await takeIn(store.database);
    const { jobs } = await store.claim(9);
    expect(idsOf(jobs)).toEqual(ids.slice(0, 2));
    expect((await store.read(ids[4])).blockedBy.holders.sort()).toEqual(ids.slice(0, 2).map(String));

    await store.settle(jobs);
    expect(await store.claimIds(9)).toEqual(ids.slice(2, 4));
  });

  test('holds a unique key exactly as it was written', async () => {
    const keyed = (key: string) => job({}, { unique: { key } });
    const ids = await store.add(keyed('a'), keyed('A'), keyed('a '), keyed('a'));
    expect(new Set(ids).size).toBe(3);
    expect(await store.add(keyed('a'))).toEqual([ids[0]]);
  });

  test('is admitted with all that fit under its key, even if they are more than a batch', async () => {
    const count = KEYED_BATCH + 1;
    await store.add(...times(count + 1, () => job({}, { concurrencyLimit: { key: 'wide', max: count } })));
    while (await takeIn(store.database));
    expect(await store.counts()).toMatchObject({ ready: count, blocked: 1 });
  });

  test('is pruned once it is old history, and not before', async () => {
    await store.add(job(), job());
    await store.settle((await store.claim(1)).jobs);
    const prune = (from, until) => pruneFinished(store.database, 'mail', { state: 'completed', from, until });
    expect(await prune(0, Date.now() - 60_000)).toEqual([]);
    expect(await prune(Date.now() + 1000, Date.now() + 60_000)).toEqual([]);
    expect(await prune(0, Date.now() + 1000)).toHaveLength(1);
    expect(await store.counts()).toMatchObject({ ready: 1, completed: 0 });
  });

  test('shows in heartbeats, counts and listings, whose numbers are numbers', async () => {
    const ids = await store.add(...times(4, () => job()));
    const { jobs } = await store.claim(3);
    await store.settle([jobs[0]]);
    const vitals = { aliveThreshold: 1000, listening: null, status: {} };
    const dueAts = [oldestFinishedAt('completed', 0), intakeDueAt, recoveryDueAt(store.processId)];

    expect(await beat(store.database, store.processId, vitals, dueAts)).toEqual({
      registered: true,
      claims: [{ token: jobs[0].token, ids: expect.arrayContaining(ids.slice(1, 3)) }],
      lingering: [],
      dueIn: [expect.any(Number), null, null],
    });
    expect((await countJobs(store.reader, { cap: 100 })).get('mail')).toMatchObject({ ready: 1, running: 2 });
    expect((await readLatencies(store.reader)).get('mail')).toBeGreaterThanOrEqual(0);
    expect(await findJobs(store.reader, { state: 'ready' }, { limit: 5 })).toEqual([{ sort: 0, id: ids[3] }]);
  });
});
