import { given } from '../config/environment.js';
import type { JobFilter } from '../jobs/job-record.js';
import type { SolidQueue } from '../solid-queue.service.js';
import { type ConnectionOptions, withQueue } from './connection.js';
import { counted, type Report, UsageError, withProgress } from './output.js';

export function retry(ids: string[], options: ConnectionOptions & JobFilter & { all?: boolean }): Promise<Report> {
  const { queue, name, key, batchId, since, until, state } = options;
  const filter = given({ queue, name, key, batchId, since, until, state });
  const byFilter = options.all === true || Object.keys(filter).length > 0;
  if (byFilter === ids.length > 0)
    throw new UsageError('retry takes either job ids, or a filter such as --queue or --all.');

  return withQueue(options, async (solidQueue) => {
    let retried = 0;
    const onProgress = (count: number): void => void (retried = count);
    const work = byFilter
      ? solidQueue.retryAll(filter, { onProgress }).then(() => [])
      : retryEach(solidQueue, ids, onProgress);
    const skipped = await withProgress<Skipped[]>(work, () => `Retried ${counted(retried, 'job')} so far…`);
    const reasons = skipped.map(({ id, state }) =>
      state ? `Job ${id} is ${state}, not failed or cancelled.` : `There is no job ${id}.`,
    );
    return {
      json: { retried, skipped },
      text: [`Retried ${counted(retried, 'job')}.`, ...reasons].join('\n'),
      failed: skipped.length > 0,
    };
  });
}

interface Skipped {
  id: string;
  /** Null if there is no such job. */
  state: string | null;
}

async function retryEach(
  solidQueue: SolidQueue,
  ids: string[],
  onProgress: (count: number) => void,
): Promise<Skipped[]> {
  const skipped: Skipped[] = [];
  let retried = 0;
  for (const id of new Set(ids)) {
    if (await solidQueue.retry(id)) onProgress(++retried);
    else skipped.push({ id, state: (await solidQueue.getJob(id))?.state ?? null });
  }
  return skipped;
}
