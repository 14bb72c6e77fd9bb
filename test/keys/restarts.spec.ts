import { expect } from '@jest/globals';
import { bootApp } from '../support/app.js';
import { createDatabase, describeEachDatabase, needs, startChild, until } from '../support/index.js';

describeEachDatabase('keys across processes', (kind) => {
  needs(kind).test('K2, K3, K6: a limit holds through a kill, and the recovered job runs beside its twin', async () => {
    const database = await createDatabase(kind);
    const { solidQueue } = await bootApp({ database, options: { workers: false } });
    const start = () =>
      startChild('test/keys/limited-worker.fixture.ts', { env: { DATA_SOURCE: JSON.stringify(database.options) } });
    const children = await Promise.all([start(), start()]);
    await Promise.all(children.map((child) => child.message('ready')));

    const ended = new Set();
    const labelsIn = (child) =>
      child.messages.flatMap(({ label }) => (label === undefined || ended.has(label) ? [] : label));
    const live = () => children.filter((child) => child.running).flatMap(labelsIn);
    const runningAre = (...labels) =>
      until(() => {
        most = Math.max(most, live().length);
        return live().sort().join() === labels.join();
      });
    const end = (label) => {
      ended.add(label);
      for (const child of children) if (child.running) child.send({ end: label });
    };
    let most = 0;

    const queue = solidQueue.queue('q');
    const options = (key) => ({ concurrencyLimit: { key: 'k', max: 2 }, unique: { key } });
    await queue.addBulk([1, 2, 3].map((data) => ({ name: 'job', data, options: options(data) })));
    await runningAre(1, 2);
    expect((await queue.add('job', 4, options(1))).duplicate).toBe(false);

    await children.find((child) => labelsIn(child).includes(1)).kill('SIGKILL');
    await runningAre(1, 2);
    end(1);
    await runningAre(2, 3);
    end(2);
    await runningAre(3, 4);
    [3, 4].forEach(end);
    await until(async () => (await queue.counts()).completed === 4);
    expect(most).toBe(2);
  });
});
