import { beforeAll, expect, test } from '@jest/globals';
import { batchesDueAt } from '../../lib/storage/batch-store.js';
import { findJobs } from '../../lib/storage/listing-store.js';
import { beat, recoveryDueAt } from '../../lib/storage/process-store.js';
import { countJobs, readLatencies } from '../../lib/storage/queue-store.js';
import { oldestFinishedAt, queuesWithHistory } from '../../lib/storage/retention-store.js';
import { intakeDueAt, rateWindowDueAt, takeIn } from '../../lib/storage/slot-store.js';
import { sql } from '../../lib/storage/sql.js';
import { createDatabase, needs } from '../support/index.js';
import { job, openStore, type Store, times } from './support.js';

const BACKLOG = 4000;

needs('mysql').describe('G1: beside a backlog in every state, MySQL reads few rows for', () => {
  let store: Store;
  const limited = job({ queue: 'keyed' }, { concurrencyLimit: { key: 'hot' } });
  const reader = () => store.database.reader('worker');

  beforeAll(async () => {
    store = await openStore(await createDatabase('mysql'));
    await store.add(...times(BACKLOG, () => job()));
    await store.settle((await store.claim(BACKLOG)).jobs);
    for (const waiting of [job({ name: 'unhandled' }), job(), job({ delay: 3_600_000 }), limited])
      await store.add(...times(BACKLOG, () => waiting));
    while (await takeIn(store.database));
  });

  /** Work done in turn reuses one connection of its lane, so those sessions' counters see all of it. */
  async function rowsRead() {
    const status = sql`SHOW SESSION STATUS LIKE 'Handler\\_read%'`;
    const counters = await Promise.all(
      (['worker', 'heartbeat'] as const).map((lane) => store.database.query<{ Value: string }>(lane, status)),
    );
    return counters.flat().reduce((sum, { Value }) => sum + Number(Value), 0);
  }

  const vitals = { aliveThreshold: 600_000, listening: null, status: {} };
  const dueAts = [oldestFinishedAt('completed', 0), intakeDueAt, rateWindowDueAt, batchesDueAt, recoveryDueAt('')];
  test.each(
    Object.entries({
      'an empty poll': () => store.claim(5, [{ queue: 'empty' }, { names: ['other'] }]),
      'a claim': () => store.claim(5),
      'a claim by name': () => store.claim(5, [{ names: ['send'] }]),
      'a claim of several names': () => store.claim(5, [{ names: ['send', 'unhandled'] }]),
      'a claim for several workers': () => store.claimAll(store.request(5), store.request(5, [{ names: ['send'] }])),
      'a claim that resumes': () => store.claim(5, [{ names: ['send'], after: { priority: 0, id: BACKLOG * 2.5 } }]),
      'settling a job with a key': async () => store.settle((await store.claim(1, [{ queue: 'keyed' }])).jobs),
      'a heartbeat': () => beat(store.database, store.processId, vitals, dueAts),
      'a look for old history': () =>
        queuesWithHistory(reader(), { state: 'completed', from: 0, until: Date.now() - 60_000 }),
      latencies: () => readLatencies(reader()),
      'capped counts': () => countJobs(reader(), { cap: 10 }),
      'a page of ready jobs': () => findJobs(reader(), { state: 'ready' }, { limit: 5 }),
      'a page of blocked jobs': () => findJobs(reader(), { state: 'blocked' }, { limit: 5 }),
      'a later page of history': () =>
        findJobs(reader(), { state: 'completed' }, { limit: 5, after: { sort: Date.now(), id: 1 } }),
    }),
  )('%s', async (_, work) => {
    const before = await rowsRead();
    await work();
    const read = (await rowsRead()) - before;
    expect(read).toBeGreaterThan(0);
    expect(read).toBeLessThan(BACKLOG / 10);
  });
});
