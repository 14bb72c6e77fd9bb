import { z } from 'zod';
import type { JobCounts } from '../jobs/job-record.js';
import { validate } from '../jobs/validation.js';
import { type ProcessRecord, readProcesses } from '../storage/process-store.js';
import { countJobs, noCounts, readLatencies, readPausedQueues } from '../storage/queue-store.js';
import type { Reader } from '../storage/session.js';
import type { ProcessStatus } from '../worker/process-status.js';
import type { WorkerStats } from '../worker/worker.js';

export interface QueueStats {
  name: string;
  paused: boolean;
  counts: JobCounts;
  /** How long its next ready job has waited. */
  latencyMs: number;
}

export type ProcessStats = Omit<ProcessRecord<ProcessStatus>, 'status'> & ProcessStatus;

export interface SolidQueueStats {
  queues: QueueStats[];
  processes: ProcessStats[];
  /** This process's own. */
  workers: WorkerStats[];
}

export interface StatsOptions {
  /** Stops each count here. Without it counts are exact, and take time in proportion to the jobs stored. */
  countLimit?: number;
}

const statsOptionsSchema = z.strictObject({ countLimit: z.int().min(1).optional() });

export async function readProcessStats(reader: Reader): Promise<ProcessStats[]> {
  return (await readProcesses<ProcessStatus>(reader)).map(({ status, ...process }) => ({ ...process, ...status }));
}

/** A queue is listed if it has jobs, is paused, or is handled by a process. */
export async function readStats(
  reader: Reader,
  workers: WorkerStats[],
  options: StatsOptions,
): Promise<SolidQueueStats> {
  const { countLimit } = validate(statsOptionsSchema, options, 'options of stats');
  const [counts, latencies, paused, processes] = await Promise.all([
    countJobs(reader, { cap: countLimit }),
    readLatencies(reader),
    readPausedQueues(reader),
    readProcessStats(reader),
  ]);
  const names = new Set([
    ...counts.keys(),
    ...paused,
    ...processes.flatMap(({ handles }) => handles.map(({ queue }) => queue)),
  ]);
  const queues = [...names].sort().map((name) => ({
    name,
    paused: paused.includes(name),
    counts: counts.get(name) ?? noCounts(),
    latencyMs: latencies.get(name) ?? 0,
  }));
  return { queues, processes, workers };
}
