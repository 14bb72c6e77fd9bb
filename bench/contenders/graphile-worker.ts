import { Logger, makeWorkerUtils, run, type Runner } from 'graphile-worker';
import pg from 'pg';
import { crash, type Driver, type Handler, type JobData, type Setup, type Target } from './driver.js';

export async function open({ url }: Target, { concurrency, keys }: Setup, handle: Handler): Promise<Driver> {
  const pgPool = new pg.Pool({ connectionString: url });
  pgPool.on('error', crash).on('connect', (client) => client.on('error', crash));
  const logger = new Logger(() => (level, message) => (level === 'error' ? crash(message) : undefined));
  const utils = await makeWorkerUtils({ pgPool, logger });
  await utils.migrate();

  const queueName = ({ n }: JobData): string | undefined => (keys ? `key-${n % keys}` : undefined);
  let runner: Runner | undefined;

  return {
    add: (data) => utils.addJob('job', data, { queueName: queueName(data) }),
    addBulk: (all) =>
      utils.addJobs(all.map((payload) => ({ identifier: 'job', payload, queueName: queueName(payload) }))),
    async start() {
      runner = await run({
        pgPool,
        logger,
        concurrency,
        noHandleSignals: true,
        parsedCronItems: [],
        taskList: { job: (payload) => handle(payload as JobData) },
        preset: { worker: { localQueue: { size: 500 }, completeJobBatchDelay: 0, failJobBatchDelay: 0 } },
      });
    },
    stop: async () => runner?.stop(),
    async unfinished() {
      const { rows } = await pgPool.query<{ count: string }>('SELECT count(*) FROM graphile_worker._private_jobs');
      return Number(rows[0]!.count);
    },
    history: async () => 0,
    async close() {
      await utils.release();
      await pgPool.end();
    },
  };
}
