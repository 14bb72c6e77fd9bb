import { PgBoss, type GroupOptions, type Job } from 'pg-boss';
import { range } from '../support/numbers.js';
import { crash, type Driver, type Handler, type JobData, type Setup, type Target } from './driver.js';

const QUEUE = 'bench';

export async function open({ url }: Target, { concurrency = 1, keys, prune }: Setup, handle: Handler): Promise<Driver> {
  const boss = new PgBoss({
    connectionString: url,
    useListenNotify: true,
    schedule: false,
    ...(prune && { superviseIntervalSeconds: 1, maintenanceIntervalSeconds: 1 }),
  });
  boss.on('error', crash);
  await boss.start();
  await boss.createQueue(QUEUE, { notify: true, ...(prune && { deleteAfterSeconds: 1 }) });

  const group = ({ n }: JobData): { group?: GroupOptions } => (keys ? { group: { id: `key-${n % keys}` } } : {});

  // pg-boss hands over whole batches. One runs at the given concurrency while the other is fetched or completed.
  let running: Promise<unknown> = Promise.resolve();
  function runBatch(jobs: Job<JobData>[]): Promise<void> {
    const waiting = jobs.values();
    async function lane(): Promise<void> {
      for (const job of waiting) await handle(job.data);
    }
    const done = running.then(
      async () => void (await Promise.all(range(Math.min(concurrency, jobs.length)).map(lane))),
    );
    running = done;
    return done;
  }

  async function count(condition: string): Promise<number> {
    const { rows } = await boss.getDb().executeSql(`SELECT count(*) FROM pgboss.job WHERE ${condition}`);
    return Number((rows[0] as { count: string }).count);
  }

  const workOptions = {
    batchSize: 500,
    localConcurrency: 2,
    burstWhenBatchFull: true,
    // The shortest that it accepts: a short fetch ends a burst, and the default would then wait 30 s.
    pollingIntervalSeconds: 0.5,
    notifyPollingIntervalSeconds: 0.5,
    ...(keys && { groupConcurrency: 1 }),
  };

  return {
    add: (data) => boss.send(QUEUE, data, group(data)),
    addBulk: (all) =>
      boss.insert(
        QUEUE,
        all.map((data) => ({ data, ...group(data) })),
      ),
    start: () => boss.work(QUEUE, workOptions, runBatch),
    stop: () => boss.offWork(QUEUE, { wait: true }),
    unfinished: () => count(`state < 'completed'`),
    history: () => count(`state = 'completed'`),
    close: () => boss.stop(),
  };
}
