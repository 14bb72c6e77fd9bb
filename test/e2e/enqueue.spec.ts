import { expect, test } from '@jest/globals';
import { defineJob, Process, Processor, SolidQueueModule } from 'nestjs-solid-queue';
import { z } from 'zod';
import { createDatabase, describeEachDatabase, needs, startProxy, TestDatabase, until } from '../support/index.js';
import { bootQueue, noJobs, reaches, refusal } from './helpers.js';

const Welcome = defineJob({
  queue: 'mail',
  name: 'welcome',
  schema: z.object({ to: z.email(), language: z.string().default('en') }),
  attempts: 4,
});

const circular: any = { items: [] };
circular.items.push(circular);

const mistakes: [data: unknown, options: any, message: RegExp][] = [
  [{ tags: new Set() }, {}, /data\.tags.*Set/],
  [{ a: [1, new Map()] }, {}, /data\.a\[1].*Map/],
  [{ total: NaN }, {}, /data\.total.*NaN/],
  [{ total: 1n }, {}, /data\.total.*bigint/],
  [{ run() {} }, {}, /data\.run.*function/],
  [circular, {}, /data\.items\[0].*circular/],
  ['x'.repeat(4 * 1024 * 1024), {}, /maxPayloadBytes.*4194304/],
  [{}, { metadata: { at: new Map() } }, /metadata\.at/],
  [{}, { delay: 'later' }, /delay.*'later'/],
  [{}, { delay: -1 }, /delay.*-1/],
  [{}, { runAt: new Date(NaN) }, /runAt/],
  [{}, { delay: 1, runAt: new Date() }, /delay.*runAt/],
  [{}, { attempts: 0 }, /attempts.*0/],
  [{}, { priority: 1.5 }, /priority.*1\.5/],
  [{}, { backoff: { type: 'linear', delay: 1 } }, /backoff\.type.*exponential/],
  [{}, { unique: { key: '' } }, /unique\.key/],
  [{}, { concurrencyLimit: { key: undefined } }, /concurrencyLimit\.key/],
  [{}, { atempts: 2 }, /atempts.*attempts/],
  [{}, { jobId: 'a' }, /jobId.*unique/],
  [{}, { removeOnComplete: true }, /removeOnComplete.*retention/],
  [{}, { limiter: {} }, /limiter.*rateLimit/],
  [{}, { repeat: {} }, /repeat.*recurring/],
  [{}, { manager: {} }, /manager.*EntityManager/],
];

describeEachDatabase('adding jobs', (kind) => {
  test('add stores a ready job', async () => {
    const { queue, solidQueue } = await bootQueue(kind);
    const added = await queue.add('welcome', { to: 'ada@example.com' });

    expect(added).toEqual({ id: expect.any(String), duplicate: false });
    const job = await solidQueue.getJob(added.id);
    expect(job).toMatchObject({
      ...{ id: added.id, queue: 'mail', name: 'welcome', data: { to: 'ada@example.com' }, state: 'ready', attempt: 0 },
      ...{ result: null, error: null, errors: [], progress: null, blockedBy: null, finishedAt: null },
    });
    expect(Math.abs(job.enqueuedAt.getTime() - Date.now())).toBeLessThan(30_000);
    expect(job.runAt).toEqual(job.enqueuedAt);
    expect(await queue.counts()).toEqual({ ...noJobs, ready: 1 });
  });

  test('any JSON reaches the handler unchanged, and a Date as its ISO string', async () => {
    const received = [];
    const { queue } = await bootQueue(kind, { handler: (job) => received.push(job.data) });
    const values = [
      ...[null, undefined, 0, false, '', [], {}, 1e21, Number.MAX_SAFE_INTEGER, 0.1 + 0.2],
      ...[`'); DROP TABLE jobs; -- $1 ? \\ {"a"}`, 'nul \0 lone \ud800 emoji 🦆', 'é'.repeat(500_000)],
      JSON.parse('{ "z": 1, "a": 2, "__proto__": { "admin": true } }'),
    ];
    for (const value of [...values, { at: new Date(0) }]) await queue.add('echo', value);

    await until(() => received.length === values.length + 1);
    expect(received.map((value) => JSON.stringify(value))).toEqual(
      [...values, { at: '1970-01-01T00:00:00.000Z' }].map((value) => JSON.stringify(value)),
    );
  });

  test('names are exact text: case, spaces and punctuation all count', async () => {
    const { solidQueue } = await bootQueue(kind);
    const names = ['mail', 'Mail', 'mail ', 'maíl', `o'brien "%_\\ ?`, 'NULL', '{a,b}', '🦆'];
    for (const name of names) await solidQueue.queue(name).add(name);

    for (const name of names) {
      expect((await solidQueue.queue(name).counts()).ready).toBe(1);
      expect((await solidQueue.list({ name })).jobs).toMatchObject([{ queue: name, name }]);
    }
  });

  test('data is copied at the call', async () => {
    const { queue, solidQueue } = await bootQueue(kind);
    const data = { step: 1 };
    const adding = queue.add('welcome', data);
    data.step = 2;
    expect((await solidQueue.getJob((await adding).id)).data).toEqual({ step: 1 });
  });

  test('concurrent adds each get their own job, and a bad one fails alone', async () => {
    const { queue, solidQueue } = await bootQueue(kind);
    const results = await Promise.allSettled(
      Array.from({ length: 200 }, (_, n) => queue.add('count', n === 77 ? NaN : n)),
    );

    const stored = new Map((await solidQueue.list({}, { limit: 1000 })).jobs.map((job) => [job.id, job.data]));
    expect(results.map((result) => (result.status === 'fulfilled' ? stored.get(result.value.id) : 'refused'))).toEqual(
      Array.from({ length: 200 }, (_, n) => (n === 77 ? 'refused' : n)),
    );
  });

  test('addBulk answers in order, for ready and delayed jobs and definitions alike', async () => {
    const { queue, solidQueue } = await bootQueue(kind);
    const added = await queue.addBulk([
      { name: 'first', data: 1, options: { delay: '1h' } },
      { name: Welcome, data: { to: 'ada@example.com' } },
      { name: 'third', data: 3, options: { priority: -1 } },
    ]);

    expect(await Promise.all(added.map(({ id }) => solidQueue.getJob(id)))).toMatchObject([
      { name: 'first', state: 'scheduled' },
      { name: 'welcome', state: 'ready', maxAttempts: 4 },
      { name: 'third', state: 'ready', priority: -1 },
    ]);
    expect(await queue.addBulk([])).toEqual([]);
  });

  test('addBulk stores 12,000 jobs, or none if one is bad', async () => {
    const { queue, solidQueue } = await bootQueue(kind);
    const jobs = Array.from({ length: 12_000 }, (_, n) => ({ name: 'count', data: n }));

    expect(await refusal(queue.addBulk([...jobs, { name: 'count', data: NaN }]))).toMatch(/12000.*NaN/);
    expect(await queue.counts()).toEqual(noJobs);

    const added = await queue.addBulk(jobs);
    expect(await queue.counts()).toEqual({ ...noJobs, ready: 12_000 });
    for (const n of [0, 5_000, 11_999]) expect((await solidQueue.getJob(added[n].id)).data).toBe(n);
  });

  test('a mistake is refused with its path, and stores nothing', async () => {
    const { queue, solidQueue } = await bootQueue(kind);
    for (const [data, options, message] of mistakes) {
      expect(await refusal(queue.add('welcome', data, options))).toMatch(message);
    }
    expect(await refusal(queue.add('', {}))).toMatch(/job name/);
    expect(await refusal(queue.addBulk([{ name: 'welcome', data: {}, opts: {} } as any]))).toMatch(/opts.*options/);
    expect(() => solidQueue.queue('mail*')).toThrow(/queue name/);
    expect(await queue.counts()).toEqual(noJobs);
  });

  test('maxPayloadBytes counts bytes, up to and including the limit', async () => {
    const { queue } = await bootQueue(kind, { options: { maxPayloadBytes: 2002 } });
    await queue.add('fits', 'é'.repeat(1000));
    expect(await refusal(queue.add('spills', `${'é'.repeat(1000)}.`))).toMatch(/2003.*2002/);
  });

  test("a definition's schema is checked at enqueue and again before the handler", async () => {
    const received = [];
    @Processor('mail')
    class Mailer {
      @Process(Welcome)
      welcome(job) {
        received.push(job.data);
      }
    }
    const { queue, solidQueue } = await bootQueue(kind, { providers: [Mailer] });

    expect(await refusal(solidQueue.add(Welcome, { to: 'nobody' }))).toContain('data.to');
    expect(await refusal(solidQueue.queue('sms').add(Welcome, { to: 'ada@example.com' }))).toMatch(/"mail".*"sms"/);
    await solidQueue.waitFor((await solidQueue.add(Welcome, { to: 'ada@example.com' })).id);
    const byName = await queue.add('welcome', { to: 42 });

    expect((await reaches(solidQueue, byName.id, 'failed')).error.message).toContain('data.to');
    expect(received).toEqual([{ to: 'ada@example.com', language: 'en' }]);
  });

  test('options merge key by key: call, definition, queue, module', async () => {
    const { queue, solidQueue } = await bootQueue(kind, {
      options: { defaultJobOptions: { attempts: 2, priority: 20, delay: '1h' } },
      imports: [SolidQueueModule.registerQueue({ name: 'mail', defaultJobOptions: { attempts: 3, priority: 30 } })],
    });
    const stored = async (adding) => solidQueue.getJob((await adding).id);
    const to = { to: 'ada@example.com' };

    expect(await stored(solidQueue.queue('sms').add('a'))).toMatchObject({ maxAttempts: 2, priority: 20 });
    expect(await stored(queue.add('a'))).toMatchObject({ maxAttempts: 3, priority: 30, state: 'scheduled' });
    expect(await stored(queue.add(Welcome, to, { attempts: undefined }))).toMatchObject({
      maxAttempts: 4,
      priority: 30,
    });
    expect(await stored(queue.add(Welcome, to, { attempts: 5, priority: 0, runAt: new Date(0) }))).toMatchObject({
      maxAttempts: 5,
      priority: 0,
      state: 'ready',
    });
  });

  test('lower priorities run first, and first in, first out within one', async () => {
    const order = [];
    const { queue, solidQueue } = await bootQueue(kind, {
      options: { autoStart: false },
      handler: (job) => order.push(job.name),
    });
    for (const [name, priority] of Object.entries({ e: 10, c: 0, z: -(2 ** 31), b: 0, d: 2, y: 2 ** 31 - 1, a: 0 })) {
      await queue.add(name, {}, { priority });
    }
    await solidQueue.start();

    await until(() => order.length === 7);
    expect(order.join('')).toBe('zcbadey');
  });

  test('delay and runAt are never early', async () => {
    const { queue, solidQueue } = await bootQueue(kind, { handler: () => Date.now(), concurrency: 2 });
    const later = await queue.add('later', {}, { delay: '2 days' });
    const runAt = new Date(Date.now() + 300);
    const added = [await queue.add('delay', {}, { delay: '300ms' }), await queue.add('runAt', {}, { runAt })];

    for (const { id } of added) expect(await solidQueue.waitFor(id)).toBeGreaterThanOrEqual(runAt.getTime());
    expect((await solidQueue.getJob(added[1].id)).runAt).toEqual(runAt);
    const waiting = await solidQueue.getJob(later.id);
    expect(waiting.state).toBe('scheduled');
    expect((waiting.runAt.getTime() - waiting.enqueuedAt.getTime()) / 86_400_000).toBeCloseTo(2, 4);
  });
});

test('defineJob refuses bad options when it is called', () => {
  expect(() => defineJob({ queue: 'mail', name: 'welcome', attempts: -1 })).toThrow(/attempts/);
  expect(() => defineJob({ queue: 'mail', name: 'welcome', schema: {} as any })).toThrow(/Standard Schema/);
});

needs('postgres').test('mistakes are refused before any SQL', async () => {
  const proxy = await startProxy((await createDatabase()).url);
  const { queue } = await bootQueue('postgres', { database: new TestDatabase(proxy.url) });
  proxy.roundTrips = 0;
  for (const [data, options] of mistakes) await refusal(queue.add('welcome', data, options));
  expect(proxy.roundTrips).toBe(0);
});
