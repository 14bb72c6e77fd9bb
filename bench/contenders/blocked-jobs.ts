import { DataSource } from 'typeorm';
import { SolidQueue, SolidQueueModule } from '../../lib/index.js';
import { until } from '../../test/support/until.js';
import { range } from '../support/numbers.js';
import type { Target } from './driver.js';
import { bootApp } from './nest-app.js';
import { jobName, processorsFor, queueName } from './solid-queue-processors.js';

/** Leaves jobs blocked behind a failed one, which holds its ordered key for good. Gives how many jobs that is in all. */
export async function leaveBlocked(target: Target, blocked: number): Promise<number> {
  const app = await bootApp(target, {
    imports: [SolidQueueModule.forRoot()],
    providers: processorsFor({ concurrency: 1 }, () => Promise.reject(new Error('This job is meant to fail.'))),
  });
  app.useLogger(false);
  const service = app.get(SolidQueue);
  const job = { name: jobName(0), data: {}, options: { concurrencyLimit: { key: 'hot', ordered: true } } };
  const added = await service.queue(queueName(0)).addBulk(range(blocked + 1).map(() => job));

  // Sorting them out of the intake must not fall in the measured time, and the API does not tell when that is over.
  const settled = async (): Promise<boolean> =>
    (await service.getJob(added[0]!.id))?.state === 'failed' &&
    (await app.get(DataSource).query<unknown[]>('SELECT 1 FROM solid_queue.intake LIMIT 1')).length === 0;
  await until(settled, { timeout: 120_000 });
  await app.close();
  return added.length;
}
