import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { pauseQueue, readPausedQueues } from '../../lib/storage/queue-store.js';
import { createDatabase, describeEachDatabase } from '../support/index.js';
import { job, ODD_TEXTS, openStore } from './support.js';

describeEachDatabase('text', (kind) => {
  test('in names is compared exactly, and never read as SQL', async () => {
    const store = await openStore(await createDatabase(kind));
    const ids = await store.add(...ODD_TEXTS.map((text) => job({ queue: text, name: text })));
    await store.add(...ODD_TEXTS.map((text) => job({ queue: text, name: `${text.slice(2)}!` })));

    for (const [index, text] of ODD_TEXTS.entries()) {
      const { jobs } = await store.claim(99, [{ queue: text, names: ODD_TEXTS }]);
      expect(jobs).toMatchObject([{ id: ids[index], name: text }]);
      expect(await store.counts(text)).toMatchObject({ running: 1, ready: 1 });
      await pauseQueue(store.database, text);
    }
    expect((await readPausedQueues(store.reader)).sort()).toEqual(ODD_TEXTS.toSorted());
  });

  test('in data, results and errors comes back as it went in', async () => {
    const store = await openStore(await createDatabase(kind));
    const generated = fc.sample(fc.string({ unit: 'binary' }), { seed: 4, numRuns: 40 });
    const text = [...ODD_TEXTS, ...generated, '\0', '\ud800', '\r\n\x1a'].join();
    const data = JSON.stringify(text);
    const ids = await store.add(job({ data }), job({ data }, { unique: { key: text.slice(0, 900) } }));
    const { jobs } = await store.claim(2);
    expect(jobs.map((claimed) => claimed.data)).toEqual([data, data]);

    await store.settle([jobs[0]], { type: 'completed', result: data });
    await store.settle([jobs[1]], { type: 'failed', error: { name: '語'.repeat(300), message: text, stack: text } });
    expect((await store.read(ids[0])).result).toBe(text);
    expect((await store.read(ids[1])).error.message).toBe(text);
  });

  test('may be as long as the largest payload', async () => {
    const store = await openStore(await createDatabase(kind));
    const data = JSON.stringify('é\\'.repeat(2 ** 20 - 1));
    await store.add(job({ data }), job({ data }));
    expect((await store.claim(2)).jobs.map((claimed) => claimed.data === data)).toEqual([true, true]);
  });
});
