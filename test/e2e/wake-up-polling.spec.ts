import { expect, test } from '@jest/globals';
import { createDatabase, gate, needs, sleep, startProxy, TestDatabase, until } from '../support/index.js';
import { bootProducer, bootWorker, NO_POLLING } from '../wake-up/app.js';

const quickBackOff = { pollingInterval: 5, adaptivePolling: { backoffFactor: 5 } };

test('under NODE_ENV=test adaptation is off unless set, and each worker may override each setting', async () => {
  const own = { minInterval: 10, maxInterval: 900, backoffFactor: 2, speedupFactor: 0.5, windowSize: 4 };
  const workers = [{ queues: 'mail' }, { queues: 'reports', pollingInterval: 30, adaptivePolling: own }];
  const worker = await bootWorker(await createDatabase(), { workers }, { handles: ['mail', 'reports'] });
  expect(await worker.figures(0)).toMatchObject({ adaptive: false, currentInterval: 100 });
  expect(await worker.figures(1)).toMatchObject({ adaptive: true, baseInterval: 30, ...own });
});

test('a minInterval that looks like seconds stops the boot with a hint', async () => {
  const boot = bootWorker(await createDatabase(), { adaptivePolling: { minInterval: 0.05 } });
  await expect(boot).rejects.toThrow(/minInterval.*did you mean '50ms'\?/i);
});

test('without signals a worker backs off to 1 s, which is the floor; one job ends that; all is logged', async () => {
  const worker = await bootWorker(await createDatabase(), { ...quickBackOff, wakeUpAdapter: 'in_process' });
  await until(async () => (await worker.figures()).currentInterval === 1000);
  await until(async () => (await worker.selector.capability()).measuredFloorMs! >= 900);
  await worker.runs(await worker.queue.add('job', {}));
  expect(worker.logs.matching(/polling\.interval.* 1000 ms to 5 ms/, 'debug')).toHaveLength(1);
  const figures = { jobs: 1, maxInterval: 1000, polls: expect.any(Number), emptyRate: expect.any(Number) };
  expect(await worker.figures()).toMatchObject(figures);
  expect((await worker.health()).queue.workers[0].polling).toMatchObject(figures);
  await worker.close();
  expect(worker.logs.matching('polling.started')).toHaveLength(1);
  expect(worker.logs.matching('polling.stopped')).toEqual([expect.stringContaining(' 1 jobs')]);
});

test('a worker with no free slot does not poll', async () => {
  const { opened, open } = gate();
  const worker = await bootWorker(await createDatabase(), { pollingInterval: 5 }, { handle: () => opened });
  await worker.runs(await worker.queue.add('slow', {}));
  const { polls } = await worker.figures();
  const next = await worker.queue.add('next', {});
  await sleep(200);
  const after = await worker.figures();
  open();
  expect(after.polls).toBe(polls);
  await worker.runs(next);
});

needs('postgres').describe('polling', () => {
  test('backs off to 5 s while signals cross processes', async () => {
    const worker = await bootWorker(await createDatabase(), quickBackOff);
    await until(async () => (await worker.figures()).currentInterval > 1000);
    expect(await worker.figures()).toMatchObject({ maxInterval: 5000, emptyRate: 1 });
  });

  test('never stops: a job whose signal went elsewhere is found', async () => {
    const database = await createDatabase();
    const worker = await bootWorker(database, { pollingInterval: 300 });
    await worker.asleep();
    const silent = await bootProducer(database, { wakeUpAdapter: 'in_process' });
    await worker.runs(await silent.queue.add('job', {}));
    expect(worker.selector.current()?.crossesProcesses).toBe(true);
  });

  test('slow empty polls lengthen the wait', async () => {
    const proxy = await startProxy((await createDatabase()).url);
    const options = { pollingInterval: 5, adaptivePolling: { backoffFactor: 1.01 }, autoStart: false };
    const worker = await bootWorker(new TestDatabase(proxy.url), { ...options, wakeUpAdapter: 'in_process' });
    proxy.delay = 60;
    await worker.solidQueue.start();
    await until(async () => (await worker.figures()).polls > 0);
    expect((await worker.selector.capability()).measuredFloorMs).toBeGreaterThan(9 * 55);
    expect((await worker.figures()).currentInterval).toBeLessThan(9 * 55);
    proxy.delay = 0;
  });

  test('idle workers of ten queues share their polls and one listener', async () => {
    const proxy = await startProxy((await createDatabase()).url);
    const handles = Array.from({ length: 10 }, (_, index) => `queue${index}`);
    const options = { pollingInterval: 20, adaptivePolling: { maxInterval: 200 } };
    const worker = await bootWorker(new TestDatabase(proxy.url), options, { handles });
    await until(async () => (await worker.figures(9)).currentInterval === 200);

    const start = performance.now();
    proxy.roundTrips = 0;
    await until(() => proxy.roundTrips >= 15);
    const pollsOfOneWorker = (performance.now() - start) / 180;
    expect(proxy.roundTrips).toBeLessThanOrEqual(2 * pollsOfOneWorker + 2);
    expect([...proxy.links].filter(({ sent }) => sent.includes('solid_queue_listener'))).toHaveLength(1);
  });

  test('a signal wakes only the workers of its queue', async () => {
    const database = await createDatabase();
    const worker = await bootWorker(database, NO_POLLING, { handles: ['mail', 'reports'] });
    await worker.asleep();
    const { polls } = await worker.figures(1);
    await worker.runs(await (await bootProducer(database)).queue.add('job', {}));
    expect((await worker.figures(1)).polls).toBe(polls);
  });
});
