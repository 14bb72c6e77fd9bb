import { expect, test } from '@jest/globals';
import { Job, Processor } from 'nestjs-solid-queue';
import { bootApp } from '../support/app.js';
import { createDatabase, describeEachDatabase, until } from '../support/index.js';
import { bootHeld } from './support.js';

describeEachDatabase('rateLimit', (kind) => {
  test('no window sees more than max starts, across processes and counting retries', async () => {
    const starts: number[] = [];
    @Processor('q', { concurrency: 5 })
    class Timed {
      process(job: Job<number>) {
        starts.push(performance.now());
        if (job.data < 3 && job.attempt === 1) throw new Error('once');
      }
    }
    const database = await createDatabase(kind);
    const { solidQueue } = await bootApp({ database, providers: [Timed] });
    await bootApp({ database, providers: [Timed] });
    const options = { rateLimit: { key: 'api', max: 3, per: 200 }, attempts: 2, backoff: 1 };
    await solidQueue.queue('q').addBulk(Array.from({ length: 12 }, (_, data) => ({ name: 'job', data, options })));

    await until(async () => (await solidQueue.queue('q').counts()).completed === 12);
    expect(starts).toHaveLength(15);
    expect(Math.min(...starts.slice(3).map((start, index) => start - starts[index]))).toBeGreaterThanOrEqual(200);
  });

  test('the window runs from the start, so a long job does not hold the rate', async () => {
    const { queue, runs } = await bootHeld(kind);
    const options = { rateLimit: { key: 'api', max: 1, per: 50 } };
    await queue.addBulk(['a', 'b', 'c'].map((data) => ({ name: 'job', data, options })));
    expect((await runs('c')).attempt).toBe(1);
  });

  test('a job waits for its concurrency key, then its rate; one cancelled unstarted uses none', async () => {
    const { queue, solidQueue, runs, end, reaches } = await bootHeld(kind);
    const options = { rateLimit: { key: 'api', max: 1, per: '1h' }, concurrencyLimit: { key: 'k' } };
    await queue.pause();
    const [dropped, , last] = await queue.addBulk(
      ['dropped', 'a', 'b'].map((data) => ({ name: 'job', data, options })),
    );
    await reaches(dropped, 'ready');
    await solidQueue.cancel(dropped.id);
    await queue.resume();
    await runs('a');
    const blockedBy = async () => (await solidQueue.getJob(last.id)).blockedBy;
    expect(await blockedBy()).toMatchObject({ type: 'concurrencyLimit', key: 'k' });
    await end('a');
    await until(async () => (await blockedBy()).type === 'rateLimit');
  });
});
