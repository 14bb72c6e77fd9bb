import { AsyncLocalStorage } from 'node:async_hooks';
import { describe, expect, test } from '@jest/globals';
import { Test } from '@nestjs/testing';
import {
  type Job,
  JobTimeoutError,
  Processor,
  SolidQueue,
  SolidQueueModule,
  type SolidQueueOptions,
} from 'nestjs-solid-queue';
import { createTestJob, SolidQueueTester, SolidQueueTestingModule } from 'nestjs-solid-queue/testing';
import { bootApp } from '../support/app.js';
import { createDatabase, describeEachDatabase, onCleanup } from '../support/index.js';
import type { DatabaseKind } from '../support/needs.js';

async function boot(
  kind: DatabaseKind,
  handle: (job: Job<any>, solidQueue: SolidQueue) => unknown = () => {},
  options: SolidQueueOptions = {},
) {
  const ran: string[] = [];
  @Processor('mail', { concurrency: 2 })
  class MailProcessor {
    constructor(private readonly solidQueue: SolidQueue) {}
    process(job: Job) {
      ran.push(job.name);
      return handle(job, this.solidQueue);
    }
  }
  const app = await bootApp({
    database: await createDatabase(kind),
    options,
    imports: [SolidQueueTestingModule],
    providers: [MailProcessor],
  });
  const { solidQueue } = app;
  return { app, ran, solidQueue, mail: solidQueue.queue('mail'), tester: app.get(SolidQueueTester) };
}

const names = (jobs: { name: string }[]) => jobs.map(({ name }) => name);

describeEachDatabase('SolidQueueTester', (kind) => {
  test('holds jobs until drain, which also runs the jobs that they add', async () => {
    const { ran, mail, tester, solidQueue } = await boot(
      kind,
      (job) => job.name === 'first' && mail.add('second', {}).then(() => 'sent'),
    );
    const { id } = await mail.add('first', { to: 'a' });
    await mail.add('later', {}, { delay: '1h' });
    expect((await solidQueue.stats()).processes).toEqual([]);
    expect(await tester.enqueued()).toMatchObject([{ name: 'first', data: { to: 'a' } }, { name: 'later' }]);

    expect(await tester.drain()).toEqual({ completed: 2 });
    expect(ran).toEqual(['first', 'second']);
    expect((await solidQueue.getJob(id))!.result).toBe('sent');
    expect(names(await tester.enqueued())).toEqual(['later']);
    expect(names(await tester.enqueued({ state: 'completed' }))).toEqual(['first', 'second']);
    expect((await solidQueue.stats()).processes).toEqual([]);
  });

  test('runs keyed, delayed and debounced jobs, and the callback of their batch', async () => {
    const { ran, mail, tester, solidQueue } = await boot(kind);
    const concurrencyLimit = { key: 'k', ordered: true };
    await solidQueue.batch({ onSuccess: { queue: 'mail', name: 'done' } }, async (batch) => {
      for (const name of ['a', 'b', 'c']) await batch.add('mail', name, {}, { concurrencyLimit });
      await batch.add('mail', 'd', {}, { delay: '1h', concurrencyLimit: { key: 'other' } });
    });
    await tester.drain({ includeScheduled: true });
    expect(ran).toEqual(['a', 'b', 'c', 'd', 'done']);

    const unique = { key: 'u', debounce: { delay: '1h' } };
    for (const version of [1, 2]) await mail.add('debounced', { version }, { unique });
    expect(await tester.drain({ includeScheduled: true })).toEqual({ completed: 1 });
  });

  test('leaves paused, unhandled and rate-limited jobs waiting', async () => {
    const { mail, tester, solidQueue } = await boot(kind);
    await solidQueue.queue('other').add('unhandled', {}, { delay: '1h' });
    for (const name of ['limited', 'limited']) await mail.add(name, {}, { rateLimit: { key: 'k', max: 1, per: '1h' } });
    await mail.pause();
    expect(await tester.drain({ includeScheduled: true })).toEqual({ completed: 0 });
    await mail.resume();
    expect(await tester.drain({ includeScheduled: true })).toEqual({ completed: 1 });
    expect(names(await tester.enqueued())).toEqual(['unhandled', 'limited']);
  });

  test('clear forgets jobs, keys, rate windows, batches and pauses', async () => {
    const { ran, mail, tester, solidQueue } = await boot(kind);
    const options = { rateLimit: { key: 'k', max: 1, per: '1h' }, unique: { key: 'u' } };
    await mail.add('keyed', {}, options);
    await tester.drain();
    await mail.add('keyed', {}, options);
    await solidQueue.batch({ onFinish: { queue: 'mail', name: 'callback' } }, (batch) =>
      batch.add('mail', 'member', {}),
    );
    await mail.pause();

    await tester.clear();
    expect((await solidQueue.list()).jobs).toEqual([]);
    expect(await mail.add('keyed', {}, options)).toMatchObject({ duplicate: false });
    await tester.drain();
    expect(ran).toEqual(['keyed', 'keyed']);
  });
});

describe('drain', () => {
  test("runs the other jobs, then throws the handler's own error", async () => {
    const error = new RangeError('no such user');
    const { mail, tester } = await boot('postgres', (job) => job.name === 'bad' && Promise.reject(error));
    await mail.addBulk(['bad', 'a', 'b', 'c'].map((name) => ({ name, data: {} })));
    await expect(tester.drain()).rejects.toBe(error);
    expect(names(await tester.enqueued({ state: 'failed' }))).toEqual(['bad']);
    expect(await tester.enqueued()).toEqual([]);
  });

  test('throws a failed attempt, unless a retry in the same drain completes', async () => {
    const { mail, tester } = await boot(
      'postgres',
      (job) => job.attempt < 3 && Promise.reject(new Error(`attempt ${job.attempt}`)),
    );
    await mail.add('flaky', {}, { attempts: 3, backoff: '1h' });
    await expect(tester.drain()).rejects.toThrow('attempt 1');
    expect(await tester.drain({ includeScheduled: true })).toEqual({ completed: 1 });
  });

  test.each([[false as const], [[{ queues: 'other' }]]])(
    'ignores workers: %j, and fires no schedule',
    async (workers) => {
      const recurring = { tick: { schedule: 'every second', queue: 'mail', name: 'tick' } };
      const { ran, mail, tester, solidQueue } = await boot(
        'postgres',
        () => new Promise((resolve) => setTimeout(resolve, 1100)),
        { workers, recurring },
      );
      await solidQueue.upsertRecurring('added', recurring.tick);
      await mail.add('slow', {});
      await tester.drain();
      expect(ran).toEqual(['slow']);
    },
  );

  test('lets a handler wait for a job that it adds, outside the async context of the test', async () => {
    const storage = new AsyncLocalStorage<string>();
    const { mail, tester, solidQueue } = await boot('postgres', async (job) =>
      job.name === 'child' ? (storage.getStore() ?? 'none') : solidQueue.waitFor((await mail.add('child', {})).id),
    );
    const { id } = await mail.add('parent', {});
    await storage.run('test', () => tester.drain());
    expect((await solidQueue.getJob(id))!.result).toBe('none');
  });

  test('gives up on a job that adds itself, or always snoozes', async () => {
    const { mail, tester } = await boot('postgres', (job) =>
      job.name === 'again' ? mail.add('again', {}) : job.snooze('1h'),
    );
    await mail.add('again', {});
    await expect(tester.drain({ maxRuns: 10 })).rejects.toThrow('more than 10 jobs ran, the last of them "again"');
    await tester.clear();
    await mail.add('sleepy', {});
    await expect(tester.drain({ includeScheduled: true })).rejects.toThrow('always snoozes');
  });

  test('gives up on a handler that never returns, and puts its job back', async () => {
    const { mail, tester } = await boot('postgres', () => new Promise(() => {}));
    await mail.add('stuck', {});
    await expect(tester.drain({ timeout: 300 })).rejects.toThrow('longer than 300 ms');
    expect(names(await tester.enqueued())).toEqual(['stuck']);
  });

  test("throws a job's own timeout", async () => {
    const { mail, tester } = await boot(
      'postgres',
      (job) => new Promise((resolve) => job.signal.addEventListener('abort', resolve)),
    );
    await mail.add('slow', {}, { timeout: 20 });
    await expect(tester.drain()).rejects.toBeInstanceOf(JobTimeoutError);
  });

  test('refuses unknown options, a second drain and running workers', async () => {
    const { tester, solidQueue } = await boot('postgres');
    await expect(tester.drain({ scheduled: true } as never)).rejects.toThrow('scheduled');
    const first = tester.drain();
    await expect(tester.clear()).rejects.toThrow('under way');
    await first;
    await solidQueue.start();
    await expect(tester.drain()).rejects.toThrow('SolidQueue.stop()');
  });

  test("works in Nest's testing module", async () => {
    const { options } = await createDatabase('postgres');
    const module = await Test.createTestingModule({
      imports: [SolidQueueTestingModule, SolidQueueModule.forRoot({ dataSource: options })],
    }).compile();
    onCleanup(() => module.close());
    await module.init();
    await module.get(SolidQueue).queue('mail').add('welcome', {});
    expect(await module.get(SolidQueueTester).drain()).toEqual({ completed: 0 });
    expect(names(await module.get(SolidQueueTester).enqueued({ queue: 'mail' }))).toEqual(['welcome']);
  });
});

describe('createTestJob', () => {
  test('passes its data through JSON', () => {
    expect(createTestJob({ at: new Date(0) }, { attempt: 2 })).toMatchObject({
      data: { at: '1970-01-01T00:00:00.000Z' },
      attempt: 2,
      maxAttempts: 2,
    });
    expect(() => createTestJob({ ids: new Set() })).toThrow('data.ids');
  });

  test('notes progress, a snooze and a completion', async () => {
    const job = createTestJob({});
    await job.updateProgress(50);
    await job.complete({ manager: undefined as never, result: 'ok' });
    expect(() => job.snooze('5s')).toThrow(expect.objectContaining({ name: 'JobSnoozedError' }));
    expect(() => createTestJob({}, { atempt: 2 } as never)).toThrow('atempt');
    expect(job).toMatchObject({ progress: [50], completion: { result: 'ok' }, snoozedFor: 5000 });
  });
});
