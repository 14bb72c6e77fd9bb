import { createPostgresBackend, Queue, Worker, type Job } from 'bullmq';
import { crash, type Driver, type Handler, type JobData, type Setup, type Target } from './driver.js';

const QUEUE = 'bench';

export async function open({ kind, url }: Target, { concurrency, prune }: Setup, handle: Handler): Promise<Driver> {
  const onRedis = { connection: { url } };
  const onPostgres = { connection: { connectionString: url, migrate: true } };

  const queue = kind === 'redis' ? new Queue(QUEUE, onRedis) : new Queue(QUEUE, onPostgres, createPostgresBackend);
  queue.on('error', crash);
  await queue.waitUntilReady();

  const run = async (job: Job<JobData>): Promise<void> => handle(job.data);
  const options = { concurrency, autorun: false, ...(prune && { removeOnComplete: { age: 1 } }) };
  const worker = !concurrency
    ? undefined
    : kind === 'redis'
      ? new Worker(QUEUE, run, { ...options, ...onRedis })
      : new Worker(QUEUE, run, { ...options, ...onPostgres }, createPostgresBackend);
  worker?.on('error', crash);
  await worker?.waitUntilReady();

  return {
    add: (data) => queue.add('job', data),
    addBulk: (all) => queue.addBulk(all.map((data) => ({ name: 'job', data }))),
    start: async () => void worker?.run().catch(crash),
    stop: async () => worker?.close(),
    unfinished: () => queue.getJobCountByTypes('waiting', 'active'),
    history: () => queue.getCompletedCount(),
    async close() {
      await worker?.close();
      await queue.close();
    },
  };
}
