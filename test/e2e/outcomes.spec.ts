import { expect, test } from '@jest/globals';
import { JobFailedError, UnrecoverableError } from 'nestjs-solid-queue';
import { describeEachDatabase, gate, sleep, until } from '../support/index.js';
import { bootQueue, fail, heldHandler, noJobs, reaches, refusal, untilAborted } from './helpers.js';

describeEachDatabase('outcomes', (kind) => {
  test('the return value is the result', async () => {
    const { queue, solidQueue } = await bootQueue(kind, { handler: (job) => job.data });
    for (const result of [{ sent: ['ada', '🦆\0'] }, 0, false, '']) {
      const job = await reaches(solidQueue, (await queue.add('echo', result)).id, 'completed');
      expect(job).toMatchObject({ result, attempt: 1, error: null });
      expect(job.finishedAt.getTime()).toBeGreaterThanOrEqual(job.enqueuedAt.getTime());
    }
  });

  test('a result that cannot be stored is dropped with a warning, and the job completes', async () => {
    const results = [new Map(), 1n, 'x'.repeat(5_000_000), { toJSON: () => fail() }];
    const { queue, solidQueue, logs } = await bootQueue(kind, { handler: (job) => results[job.data] });
    for (const index of results.keys()) {
      expect((await reaches(solidQueue, (await queue.add('a', index)).id, 'completed')).result).toBeNull();
    }
    expect(logs.matching(/result/, 'warn')).toHaveLength(results.length);
  });

  test('a throw fails a job at once by default, and its data stays out of the logs', async () => {
    const { queue, solidQueue, logs } = await bootQueue(kind, {
      handler: (job) => Promise.reject(new RangeError(`No such card: ${job.data.card}`)),
    });
    const job = await reaches(solidQueue, (await queue.add('charge', { card: 'secret-4242' })).id, 'failed');

    expect(job).toMatchObject({ attempt: 1, errors: [job.error] });
    expect(job.error).toMatchObject({ name: 'RangeError', message: 'No such card: secret-4242' });
    expect(job.error.stack).toContain('outcomes.spec');
    expect(Math.abs(job.error.at.getTime() - job.finishedAt.getTime())).toBeLessThan(5000);
    await until(() => logs.matching('RangeError').length);
    expect(logs.text).not.toContain('secret-4242');
  });

  test('whatever is thrown is recorded', async () => {
    const unreadable = new Proxy({}, { get: () => fail() });
    const thrown = [
      undefined,
      null,
      'text',
      7n,
      Symbol('s'),
      Object.create(null),
      unreadable,
      new Error('\0\ud800'.repeat(1e6)),
    ];
    const { queue, solidQueue } = await bootQueue(kind, {
      handler: (job) => {
        throw thrown[job.data];
      },
    });
    for (const { id } of await queue.addBulk(thrown.map((_, data) => ({ name: 'a', data })))) {
      expect((await reaches(solidQueue, id, 'failed')).error.message).toMatch(/./);
    }
  });

  test('each attempt waits out its back-off and keeps its error', async () => {
    const starts = [];
    const { queue, solidQueue } = await bootQueue(kind, {
      handler: (job) => fail(`attempt ${job.attempt} of ${job.maxAttempts}, start ${starts.push(Date.now())}`),
    });
    const { id } = await queue.add('a', {}, { attempts: 3, backoff: { type: 'exponential', delay: '100ms' } });

    const job = await reaches(solidQueue, id, 'failed');
    expect(job.errors.map((error) => error.message)).toEqual([1, 2, 3].map((n) => `attempt ${n} of 3, start ${n}`));
    expect(job).toMatchObject({ attempt: 3, error: job.errors[2] });
    expect(starts[1] - starts[0]).toBeGreaterThanOrEqual(100);
    expect(starts[2] - starts[1]).toBeGreaterThanOrEqual(200);
  });

  test('a job is scheduled between attempts, and can then succeed', async () => {
    const { queue, solidQueue } = await bootQueue(kind, { handler: (job) => (job.attempt === 1 ? fail() : 'sent') });
    const { id } = await queue.add('a', {}, { attempts: 2, backoff: '1h' });

    const waiting = await reaches(solidQueue, id, 'scheduled');
    expect(waiting).toMatchObject({ attempt: 1, error: { message: 'boom' }, finishedAt: null });
    expect((waiting.runAt.getTime() - waiting.error.at.getTime()) / 3_600_000).toBeCloseTo(1, 2);

    await solidQueue.runNow(id);
    expect(await reaches(solidQueue, id, 'completed')).toMatchObject({ attempt: 2, result: 'sent' });
  });

  test('UnrecoverableError, or a subclass, is not retried', async () => {
    class CardDeclined extends UnrecoverableError {}
    const { queue, solidQueue } = await bootQueue(kind, {
      handler: () => Promise.reject(new CardDeclined('declined')),
    });
    const { id } = await queue.add('a', {}, { attempts: 5, backoff: 1 });
    expect(await reaches(solidQueue, id, 'failed')).toMatchObject({ attempt: 1, errors: [{ message: 'declined' }] });
  });

  test('a timeout aborts the signal and uses an attempt', async () => {
    const { queue, solidQueue } = await bootQueue(kind, { handler: untilAborted });
    const { id } = await queue.add('a', {}, { timeout: '50ms', attempts: 2, backoff: 1 });
    const timedOut = { message: expect.stringContaining('timed out after 50 ms') };
    expect((await reaches(solidQueue, id, 'failed')).errors).toMatchObject([timedOut, timedOut]);
  });

  test("a timeout beyond a timer's range does not fire at once", async () => {
    const { queue, solidQueue } = await bootQueue(kind, { handler: (job) => sleep(30).then(() => job.signal.aborted) });
    expect(await solidQueue.waitFor((await queue.add('a', {}, { timeout: '60 days' })).id)).toBe(false);
  });

  test('a handler that ignores its timeout keeps its slot, and its late result is dropped', async () => {
    const held = heldHandler();
    const { queue, solidQueue } = await bootQueue(kind, { handler: held.handler });
    const stubborn = await queue.add('stubborn', {}, { timeout: '30ms' });
    const next = await queue.add('next');

    await until(() => held.jobs[0].signal.aborted);
    await sleep(200);
    expect(held.jobs).toHaveLength(1);

    held.release('late');
    await solidQueue.waitFor(next.id);
    expect((await reaches(solidQueue, stubborn.id, 'failed')).result).toBeNull();
  });

  test('snooze runs the job later and uses no attempt, even under a catch-all', async () => {
    const runs = [];
    const { queue, solidQueue } = await bootQueue(kind, {
      handler: (job) => {
        runs.push({ attempt: job.attempt, at: Date.now() });
        if (runs.length === 1) job.snooze('100ms');
        try {
          if (runs.length === 2) job.snooze(1);
        } catch {
          return 'swallowed';
        }
        return 'done';
      },
    });
    const { id } = await queue.add('a');

    expect(await reaches(solidQueue, id, 'completed')).toMatchObject({ result: 'done', attempt: 1, errors: [] });
    expect(runs.map((run) => run.attempt)).toEqual([1, 1, 1]);
    expect(runs[1].at - runs[0].at).toBeGreaterThanOrEqual(100);
  });

  test('progress can be read while the job runs, and the last of a burst wins', async () => {
    const seen = gate();
    const { queue, solidQueue } = await bootQueue(kind, {
      handler: async (job) => {
        await job.updateProgress({ rows: 0 });
        await seen.opened;
        await Promise.all(Array.from({ length: 100 }, (_, n) => job.updateProgress({ rows: n + 1 })));
      },
    });
    const { id } = await queue.add('import');

    await until(async () => (await solidQueue.getJob(id)).progress);
    expect(await solidQueue.getJob(id)).toMatchObject({ state: 'running', attempt: 1, progress: { rows: 0 } });
    expect(await queue.counts()).toEqual({ ...noJobs, running: 1 });
    seen.open();
    expect((await reaches(solidQueue, id, 'completed')).progress).toEqual({ rows: 100 });
  });

  test('waitFor reports a result or a failure from another process, before or after the end', async () => {
    const web = await bootQueue(kind);
    const [good, bad] = await web.queue.addBulk([
      { name: 'good', data: {} },
      { name: 'bad', data: {} },
    ]);
    const wait = () =>
      Promise.all([web.solidQueue.waitFor(good.id), web.solidQueue.waitFor(bad.id).catch((error) => error)]);
    const early = wait();
    await bootQueue(kind, {
      database: web.database,
      handler: (job) => (job.name === 'good' ? { sent: true } : fail()),
    });

    for (const [result, error] of [await early, await wait()]) {
      expect(result).toEqual({ sent: true });
      expect(error).toBeInstanceOf(JobFailedError);
      expect(error.message).toContain('boom');
    }
  });

  test('waitFor rejects on a timeout, an abort, a cancel, a removal and the close of the app', async () => {
    const { queue, solidQueue, close } = await bootQueue(kind);
    const [first, second, third] = await queue.addBulk(Array(3).fill({ name: 'a', data: {} }));

    expect(await refusal(solidQueue.waitFor(first.id, { timeout: '30ms' }))).toMatch(/30 ms/);
    const controller = new AbortController();
    const aborted = refusal(solidQueue.waitFor(first.id, { signal: controller.signal }));
    controller.abort(new Error('the client left'));
    expect(await aborted).toBe('the client left');

    const [cancelled, removed, closed] = [first, second, third].map(({ id }) => refusal(solidQueue.waitFor(id)));
    await solidQueue.cancel(first.id);
    await solidQueue.remove(second.id);
    expect(await cancelled).toContain('cancelled');
    expect(await removed).toContain('not found');
    await close();
    expect(await closed).toMatch(/clos|shut/);
  });

  test('retention prunes completed jobs, and keeps failed and unfinished ones', async () => {
    const { queue, solidQueue } = await bootQueue(kind, {
      options: { retention: { completed: '100ms' }, heartbeatInterval: '100ms' },
      handler: (job) => job.name === 'bad' && fail(),
    });
    await queue.add('later', {}, { delay: '1h' });
    await queue.add('bad');
    const { id } = await queue.add('good');

    await until(async () => (await solidQueue.getJob(id)) === null);
    expect(await queue.counts()).toEqual({ ...noJobs, scheduled: 1, failed: 1 });
  });

  test('with no history kept, a completed job is gone at once', async () => {
    const { queue, solidQueue } = await bootQueue(kind, { options: { retention: { completed: 0 } }, handler: () => 1 });
    const completed = gate<unknown>();
    solidQueue.events.once('completed', completed.open);
    const { id } = await queue.add('a');

    await completed.opened;
    expect(await solidQueue.getJob(id)).toBeNull();
    expect(await queue.counts()).toEqual(noJobs);
  });
});
