import { expect, test } from '@jest/globals';
import {
  createDatabase,
  describeEachDatabase,
  needs,
  setEnv,
  sleep,
  startProxy,
  TestDatabase,
  until,
} from '../support/index.js';
import { afterMorePolls, bootQueue, heldHandler, noJobs, processorOf, reaches, untilAborted } from './helpers.js';

const jobs = (count: number) => Array.from({ length: count }, (_, data) => ({ name: 'a', data }));

describeEachDatabase('workers', (kind) => {
  test.each([
    ['one by default', 1, {}],
    ["the processor's concurrency", 3, { concurrency: 3 }],
    ["the worker's concurrency", 2, { concurrency: 5, options: { workers: [{ queues: 'mail', concurrency: 2 }] } }],
  ])('run as many jobs at once as %s', async (_title, expected, boot) => {
    let running = 0;
    let most = 0;
    const held = heldHandler();
    const { queue } = await bootQueue(kind, {
      ...boot,
      handler: async (job) => {
        most = Math.max(most, ++running);
        await held.handler(job);
        await sleep(2);
        running--;
      },
    });
    await queue.addBulk(jobs(20));
    await until(() => running === expected);
    held.release();

    await until(async () => (await queue.counts()).completed === 20);
    expect(most).toBe(expected);
  });

  needs(kind).test('in three apps share 1,500 jobs, and run each once', async () => {
    const ran = [];
    const boot = { concurrency: 4, handler: (job) => void ran.push(job.data) };
    const { database, queue } = await bootQueue(kind, boot);
    await Promise.all([bootQueue(kind, { ...boot, database }), bootQueue(kind, { ...boot, database })]);
    await queue.addBulk(jobs(1500));

    await until(async () => (await queue.counts()).completed === 1500);
    expect(ran.sort((a, b) => a - b)).toEqual([...Array(1500).keys()]);
  });

  test('a busy queue does not hold up another', async () => {
    const { queue, solidQueue } = await bootQueue(kind, {
      handler: heldHandler().handler,
      providers: [processorOf('sms', () => 'sent')],
    });
    await reaches(solidQueue, (await queue.add('slow')).id, 'running');
    expect(await solidQueue.waitFor((await solidQueue.queue('sms').add('code')).id)).toBe('sent');
  });

  test('an ordered list drains earlier queues first, whatever the priorities', async () => {
    const order = [];
    const names = ['background', 'critical', 'report_daily'];
    const { solidQueue } = await bootQueue(kind, {
      options: { autoStart: false, workers: [{ queues: ['critical', 'report_*', '*'], concurrency: 1 }] },
      providers: names.map((name) => processorOf(name, (job) => order.push(job.queue))),
    });
    for (const name of [...names, ...names])
      await solidQueue.queue(name).add('a', {}, { priority: name === 'critical' ? 9 : 0 });
    await solidQueue.start();

    await until(() => order.length === 6);
    expect(order).toEqual(['critical', 'critical', 'report_daily', 'report_daily', 'background', 'background']);
  });

  test('a prefix is plain text, and a processor that no worker covers warns', async () => {
    const { solidQueue, logs } = await bootQueue(kind, {
      options: { workers: [{ queues: 'report_*' }] },
      providers: ['report_daily', 'reports'].map((name) => processorOf(name, () => {})),
    });
    const uncovered = await solidQueue.queue('reports').add('a');
    await solidQueue.waitFor((await solidQueue.queue('report_daily').add('a')).id);
    await afterMorePolls(solidQueue);

    expect((await solidQueue.getJob(uncovered.id)).state).toBe('ready');
    expect(logs.matching('"reports"', 'warn')).toHaveLength(1);
  });

  test('stats shows queues, processes and each worker with its own polling', async () => {
    const workers = [
      { queues: 'mail', pollingInterval: '30ms' },
      { queues: 'sms', pollingInterval: '2s', concurrency: 3 },
    ];
    const { queue, solidQueue } = await bootQueue(kind, {
      options: { workers },
      handler() {},
      providers: [processorOf('sms', () => {})],
    });
    await queue.pause();
    await queue.add('a', {}, { delay: '1h' });

    await until(async () => (await solidQueue.stats()).processes.length);
    expect(await solidQueue.stats()).toMatchObject({
      queues: [
        { name: 'mail', paused: true, counts: { scheduled: 1 } },
        { name: 'sms', paused: false, counts: noJobs },
      ],
      processes: [{ pid: process.pid }],
      workers: [
        { queues: ['mail'], polling: { currentInterval: 30 } },
        { queues: ['sms'], concurrency: 3, polling: { currentInterval: 2000 } },
      ],
    });
  });

  test('autoStart: false waits for start, and workers can stop and start again', async () => {
    const { queue, solidQueue } = await bootQueue(kind, { options: { autoStart: false }, handler: () => 'ran' });
    for (let round = 0; round < 2; round++) {
      const { id } = await queue.add('a');
      await sleep(100);
      expect((await solidQueue.getJob(id)).state).toBe('ready');
      expect((await solidQueue.stats()).processes).toEqual([]);

      await Promise.all([solidQueue.start(), solidQueue.start()]);
      expect(await solidQueue.waitFor(id)).toBe('ran');
      expect((await solidQueue.stats()).processes).toHaveLength(1);
      await Promise.all([solidQueue.stop(), solidQueue.stop()]);
    }
  });

  test('stop waits for the running job and leaves the rest ready', async () => {
    const held = heldHandler();
    const { queue, solidQueue } = await bootQueue(kind, { handler: held.handler, options: { shutdownTimeout: '30s' } });
    await queue.addBulk(jobs(3));
    await until(() => held.jobs.length);

    const stopping = solidQueue.stop();
    await sleep(50);
    held.release();
    await stopping;
    expect(await queue.counts()).toEqual({ ...noJobs, completed: 1, ready: 2 });
  });

  test('past shutdownTimeout a job is aborted and put back, with its attempt unused', async () => {
    const started = [];
    const first = await bootQueue(kind, {
      options: { shutdownTimeout: '50ms' },
      handler: (job) => started.push(job) && untilAborted(job),
    });
    const { id } = await first.queue.add('a');
    await until(() => started.length);
    await first.close();
    expect(started[0].signal.aborted).toBe(true);

    const { solidQueue } = await bootQueue(kind, { database: first.database, handler: (job) => job.attempt });
    expect(await solidQueue.waitFor(id)).toBe(1);
  });

  test('pause lets the running job finish, and starts no other until resume', async () => {
    const held = heldHandler();
    const { queue, solidQueue } = await bootQueue(kind, { handler: held.handler });
    const [running, waiting] = await queue.addBulk(jobs(2));
    await until(() => held.jobs.length);

    await Promise.all([queue.pause(), queue.pause()]);
    held.release();
    await solidQueue.waitFor(running.id);
    await afterMorePolls(solidQueue);
    expect(await queue.counts()).toEqual({ ...noJobs, completed: 1, ready: 1 });
    expect([await queue.isPaused(), await solidQueue.queue('sms').isPaused()]).toEqual([true, false]);

    await queue.resume();
    await solidQueue.waitFor(waiting.id);
    expect(await queue.isPaused()).toBe(false);
  });

  test('N5: a pause made while wake-up is broken holds for a new worker, and resume wakes it', async () => {
    const listeners = new Set<(queues: string[]) => void>();
    let broken = true;
    const wakeUpAdapter = () => ({
      signal: (queues: string[]) => void (broken || listeners.forEach((listener) => listener(queues))),
      subscribe: (listener) => void listeners.add(listener),
    });
    const web = await bootQueue(kind, { options: { wakeUpAdapter: wakeUpAdapter() } });
    await web.queue.pause();
    const { id } = await web.queue.add('a');

    const options = { wakeUpAdapter: wakeUpAdapter(), pollingInterval: '60s' };
    const worker = await bootQueue(kind, { database: web.database, options, handler: () => 'ran' });
    await until(async () => listeners.size && (await worker.solidQueue.stats()).workers[0].polling.polls);
    await sleep(100);
    expect(await web.queue.counts()).toEqual({ ...noJobs, ready: 1 });

    broken = false;
    await web.queue.resume();
    expect(await web.solidQueue.waitFor(id, { timeout: '15s' })).toBe('ran');
  });

  test.each(['option', 'environment'])('N4: workers turned off by the %s only enqueue and signal', async (how) => {
    if (how === 'environment') setEnv({ SOLID_QUEUE_WORKERS: 'false' });
    const calls = [];
    const { queue, solidQueue } = await bootQueue(kind, {
      handler: () => calls.push('handler'),
      options: {
        workers: how === 'option' ? false : [{ queues: '*' }],
        wakeUpAdapter: {
          signal: (queues) => void calls.push(`signal ${queues}`),
          subscribe: () => void calls.push('subscribe'),
        },
      },
    });
    await solidQueue.start();
    await queue.add('a');
    await until(() => calls.length);
    await sleep(100);

    expect(calls).toEqual(['signal mail']);
    expect(await solidQueue.stats()).toMatchObject({ processes: [], workers: [], queues: [{ counts: { ready: 1 } }] });
  });
});

needs('postgres').test('N4: a process with no workers wakes one that has them, and then goes quiet', async () => {
  const database = await createDatabase('postgres');
  const worker = await bootQueue('postgres', { database, options: { pollingInterval: '60s' }, handler: () => 'ran' });
  const proxy = await startProxy(database.url);
  const web = await bootQueue('postgres', {
    database: new TestDatabase(proxy.url),
    options: { workers: false, heartbeatInterval: '50ms' },
    handler: () => 'ran in the wrong process',
  });

  expect(await worker.solidQueue.waitFor((await web.queue.add('a')).id, { timeout: '15s' })).toBe('ran');
  await until(async () => {
    proxy.roundTrips = 0;
    await sleep(400);
    return proxy.roundTrips === 0;
  });
  expect([...proxy.links].filter((link) => /\bLISTEN\b/.test(link.sent))).toEqual([]);
});
