import { formatAge } from '../admin/diagnostics.js';
import { JOB_STATES } from '../jobs/job-record.js';
import { type ConnectionOptions, withQueue } from './connection.js';
import { formatTable, type Report, withProgress } from './output.js';

const COUNT_LIMIT = 10_000;

export async function stats(options: ConnectionOptions & { exact?: boolean }): Promise<Report> {
  const countLimit = options.exact ? undefined : COUNT_LIMIT;
  const { queues, processes } = await withQueue(options, (solidQueue) =>
    withProgress(solidQueue.stats({ countLimit }), () => 'Still counting…'),
  );
  const formatCount = (count: number): string => (count >= (countLimit ?? Infinity) ? `${count}+` : String(count));
  const queueRows = queues.map(({ name, paused, counts, latencyMs }) => [
    paused ? `${name} (paused)` : name,
    ...JOB_STATES.map((state) => formatCount(counts[state])),
    formatAge(latencyMs),
  ]);
  const processRows = processes.map(({ hostname, pid, alive, wakeUp, handles }) => [
    `${hostname}:${pid}`,
    alive ? 'alive' : 'silent',
    wakeUp?.adapter ?? '',
    handles.map(({ queue }) => queue).join(', '),
  ]);
  const sections = [
    queues.length > 0 ? formatTable([['queue', ...JOB_STATES, 'latency'], ...queueRows]) : 'No queue has jobs.',
    processes.length > 0
      ? formatTable([['process', 'state', 'wake-up', 'queues'], ...processRows])
      : 'No process is running workers.',
  ];
  return { json: { queues, processes, countLimit: countLimit ?? null }, text: sections.join('\n\n') };
}
