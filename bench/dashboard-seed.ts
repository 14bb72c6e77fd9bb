// Fills the queue's tables directly, in SQL that all three databases run.
import type { DataSource } from 'typeorm';
import { range } from './support/numbers.js';

export const JOBS = 1_000_000;
const MINUTE = 60_000;

/** A million finished jobs, one in eleven of them failed, a million ready ones, and a day of throughput. */
export async function seed(dataSource: DataSource, queues: number): Promise<void> {
  const { type } = dataSource.options;
  const table = (name: string): string => (type === 'postgres' ? `solid_queue.${name}` : `solid_queue_${name}`);
  const label = (prefix: string, value: string): string =>
    type === 'mariadb' ? `CONCAT('${prefix}', ${value})` : `'${prefix}' || (${value})`;
  const insert = (name: string, columns: Record<string, string | number>, where: string = '1 = 1'): Promise<unknown> =>
    dataSource.query(
      `INSERT INTO ${table(name)} (${Object.keys(columns).join(', ')})
        SELECT ${Object.values(columns).join(', ')} FROM numbers WHERE ${where} ORDER BY n`,
    );

  await dataSource.query('CREATE TABLE thousand (n bigint)');
  await dataSource.query(`INSERT INTO thousand VALUES (${range(1000).join('), (')})`);
  await dataSource.query('CREATE TABLE numbers AS SELECT a.n * 1000 + b.n AS n FROM thousand a, thousand b');

  const now = Math.floor(Date.now() / MINUTE) * MINUTE;
  const at = `${now - JOBS} + n`;
  const queue = label('queue-', `n % ${queues}`);
  // 3 and 11 share no factor with the number of queues, so every queue has each name and some failures.
  const job = { queue, name: label('job-', 'n % 3'), priority: 0, size: 16 };
  for (const first of [1, JOBS + 1])
    await insert('jobs', { id: `n + ${first}`, ...job, enqueued_at: at, run_at: at, data: `'{"account":12345}'` });
  await insert('ready', { id: `n + ${JOBS + 1}`, ...job, ready_at: at });
  const ifFailed = (then: string, otherwise: string): string =>
    `CASE WHEN n % 11 = 0 THEN ${then} ELSE ${otherwise} END`;
  await insert('finished', {
    id: 'n + 1',
    queue,
    finished_at: at,
    state: ifFailed("'failed'", "'completed'"),
    error: ifFailed(label('Error: upstream answered 50', 'n % 7'), 'NULL'),
  });

  const minutes = 1440;
  const busyQueues = Math.min(queues, 500);
  const minute = `(n - n % ${busyQueues}) / ${busyQueues}`;
  const tally = { process_id: "'seed'", queue, started: 100, completed: 90, failed: 10, wait_ms: 5000 };
  await insert('throughput', { minute_at: `${now} - ${minute} * ${MINUTE}`, ...tally }, `n < ${minutes * busyQueues}`);

  const batch = { id: `n + ${2 * JOBS + 1}`, created_at: at, finished_at: at, total: 100, callbacks: "'{}'" };
  await insert('batches', batch, 'n < 10000');

  // What the server would soon do by itself.
  if (type === 'postgres') await dataSource.query('VACUUM ANALYZE');
  if (type === 'mariadb')
    await dataSource.query(`ANALYZE TABLE ${['jobs', 'ready', 'finished', 'throughput'].map(table)}`);
}
