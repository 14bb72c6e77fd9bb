import { beforeEach, expect, test } from '@jest/globals';
import { deregisterProcess } from '../../lib/storage/process-store.js';
import { pauseQueue, resumeQueue } from '../../lib/storage/queue-store.js';
import { takeIn } from '../../lib/storage/slot-store.js';
import { createDatabase, describeEachDatabase, needs, type TestDatabase, until } from '../support/index.js';
import { idsOf, job, openStore, type Store, times } from './support.js';

describeEachDatabase('a claim', (kind) => {
  let database: TestDatabase;
  let store: Store;
  beforeEach(async () => {
    database = await createDatabase(kind);
    store = await openStore(database);
  });

  test('gives a job with everything that running it needs, once', async () => {
    const [id] = await store.add(job({ data: '{"to":"a"}', priority: -3 }, { attempts: 4 }));
    const { jobs, dueIn, intake, now } = await store.claim(10, [{ token: 'mine' }]);

    expect(jobs).toMatchObject([
      { id, queue: 'mail', name: 'send', priority: -3, data: '{"to":"a"}', size: 10, token: 'mine' },
    ]);
    expect(jobs[0]).toMatchObject({ policy: { attempts: 4 }, attempts: 0, crashes: 0, readyAt: jobs[0].enqueuedAt });
    expect([dueIn, intake]).toEqual([null, false]);
    expect(now).toBeGreaterThanOrEqual(jobs[0].enqueuedAt);
    expect(Math.abs(now - Date.now())).toBeLessThan(60_000);
    expect((await store.read(id)).state).toBe('running');
    expect(await store.claimIds(10)).toEqual([]);
  });

  test('goes by priority, then by id, across names and up to its limit', async () => {
    const priorities = [5, 0, -(2 ** 31), 0, 2 ** 31 - 1, 0];
    const ids = await store.add(...priorities.map((priority, index) => job({ priority, name: `n${index % 2}` })));

    expect(await store.claimIds(3, [{ names: ['n0', 'n1', 'none'] }])).toEqual([ids[2], ids[1], ids[3]]);
    expect(await store.claimIds(9)).toEqual([ids[5], ids[0], ids[4]]);
  });

  test('takes many jobs that each have their own priority', async () => {
    const ids = await store.add(...times(1200, (index) => job({ priority: -index })));
    expect(await store.claimIds(1200)).toEqual(ids.toReversed());
  });

  test('empties its sources in order, into a claim each, and serves each request apart', async () => {
    const [low, high, other] = await store.add(
      job({ queue: 'low', priority: -9 }),
      job({ queue: 'high' }),
      job({ queue: 'low' }),
    );
    const both = [{ queue: 'high' }, { queue: 'empty' }, { queue: 'low' }];
    const results = await store.claimAll(store.request(2, both), store.request(2, both), store.request(2, both));

    expect(results.map(({ jobs }) => idsOf(jobs))).toEqual([[high, low], [other], []]);
    expect(results[0].jobs[0].token).not.toBe(results[0].jobs[1].token);
  });

  test('stops with the job that reaches its byte budget, and always takes one', async () => {
    const ids = await store.add(...times(5, () => job({ data: `"${'x'.repeat(98)}"` })));
    expect(await store.claimIds(10, [{}], 250)).toEqual(ids.slice(0, 3));
    expect(await store.claimIds(10, [{}], 1)).toEqual([ids[3]]);
  });

  test('K7: passes over any number of unhandled jobs', async () => {
    await store.add(...times(300, () => job({ name: 'unknown' })));
    const ids = await store.add(job());
    expect(await store.claimIds(2, [{ names: ['send'] }])).toEqual(ids);
    expect(await store.claimIds(2, [{ names: [] }])).toEqual([]);
  });

  test('finds work among a thousand queues, or a thousand names', async () => {
    const [inLastQueue, ofLastName] = await store.add(job({ queue: 'q999' }), job({ name: 'n999', delay: 1 }));
    const sources = times(1000, (index) => ({ queue: `q${index}` }));
    expect(await store.claimIds(5, sources)).toEqual([inLastQueue]);
    const names = times(1000, (index) => `n${index}`);
    expect(await until(async () => (await store.claimIds(5, [{ names }]))[0])).toBe(ofLastName);
  });

  test('takes from many queues at once in their order, and shares them among requests', async () => {
    const sources = times(300, (index) => ({ queue: `q${index}`, names: ['a', 'b'] }));
    const ids = await store.add(...sources.flatMap(({ queue, names }) => names.map((name) => job({ queue, name }))));
    expect(await store.claimIds(251, sources)).toEqual(ids.slice(0, 251));

    const results = await store.claimAll(...times(3, () => store.request(120, sources)));
    const shares = results.map(({ jobs }) => idsOf(jobs));
    const ascending = (some: number[]) => some.toSorted((a, b) => a - b);
    expect(shares).toEqual(shares.map(ascending));
    expect(ascending(shares.flat())).toEqual(ids.slice(251));
  });

  test('takes nothing from a paused queue, and nothing for a process that is not registered', async () => {
    const ids = await store.add(job(), job());
    await pauseQueue(store.database, 'mail');
    await pauseQueue(store.database, 'mail');
    expect(await store.claimIds(1)).toEqual([]);
    await resumeQueue(store.database, 'mail');
    expect(await store.claimIds(1)).toEqual([ids[0]]);
    await deregisterProcess(store.database, store.processId);
    expect(await store.claimIds(1)).toEqual([]);
  });

  test.each([[null], [['send']]])('resumes from a position unless a more urgent job is ready (%j)', async (names) => {
    const ids = await store.add(job(), job(), job(), job({ priority: 1 }), job({ priority: 1 }));
    const after = { priority: 0, id: ids[1] };
    expect(await store.claimIds(2, [{ names, after }])).toEqual([ids[2], ids[3]]);

    const [urgent] = await store.add(job({ priority: -1 }));
    expect(await store.claimIds(9, [{ names, after }])).toEqual([urgent, ids[0], ids[1], ids[4]]);
  });

  test('takes a delayed job when it is due, never early, and says when the next is', async () => {
    const [soon] = await store.add(job({ delay: 150 }), job({ delay: 3_600_000 }));
    const { jobs, now, dueIn } = await until(async () => {
      const result = await store.claim(5);
      return result.jobs.length > 0 && result;
    });

    expect(idsOf(jobs)).toEqual([soon]);
    expect(jobs[0].readyAt).toBe(jobs[0].enqueuedAt + 150);
    expect(now).toBeGreaterThanOrEqual(jobs[0].readyAt);
    expect(dueIn).toBe(jobs[0].enqueuedAt + 3_600_000 - now);
  });

  test('sends a due job with a limit to be admitted first', async () => {
    const ids = await store.add(...times(2, () => job({ delay: 50 }, { concurrencyLimit: { key: 'k' } })));
    await until(async () => (await store.claim(5)).intake);
    await takeIn(store.database);
    expect(await store.claimIds(5)).toEqual([ids[0]]);
  });

  needs(kind).test('never gives a job to two of the processes that race for it', async () => {
    const ids = await store.add(...times(400, (index) => job({ name: `n${index % 3}`, delay: index % 2 })));
    const rivals = [store, await openStore(database), await openStore(database)];
    const claimed: number[] = [];
    await Promise.all(
      rivals.map(async (rival, index) => {
        const names = index === 0 ? null : ['n0', 'n1', 'n2'];
        while (claimed.length < ids.length) claimed.push(...(await rival.claimIds(7, [{ names }])));
      }),
    );
    expect(claimed.sort((a, b) => a - b)).toEqual(ids);
  });
});
