import type { ProcessStats, QueueStats } from '../admin/stats.js';
import { JOB_STATES, type JobState } from '../jobs/job-record.js';
import type { SolidQueue } from '../solid-queue.service.js';

export interface Count {
  count: number;
  /** Whether counting stopped early, so that there may be more. */
  capped: boolean;
}

export type Counts = Record<JobState, Count>;

interface Census {
  queues: QueueStats[];
  processes: ProcessStats[];
  /** Where each count stops. */
  countLimit: number;
}

/** Rising limits. One is used only if the counts that would reach it stay within the budget together. */
const LIMITS = [50, 1000, 10_000] as const;
const ROW_BUDGET = 100_000;

// Running jobs are always counted in full.
const isCapped = (state: JobState, count: number, limit: number): boolean => state !== 'running' && count >= limit;

/** Counts as far as it can quickly: a few long queues further than a thousand. */
export async function takeCensus(solidQueue: SolidQueue): Promise<Census> {
  const first = await solidQueue.stats({ countLimit: LIMITS[0] });
  const long = first.queues.flatMap(({ counts }) =>
    JOB_STATES.filter((state) => isCapped(state, counts[state], LIMITS[0])),
  ).length;
  const countLimit = LIMITS.findLast((limit) => limit * long <= ROW_BUDGET) ?? LIMITS[0];
  const { queues, processes } = long === 0 || countLimit === LIMITS[0] ? first : await solidQueue.stats({ countLimit });
  return { queues, processes, countLimit };
}

export function sumCounts(queues: readonly QueueStats[], limit: number): Counts {
  const sum = (state: JobState): Count => ({
    count: queues.reduce((total, { counts }) => total + counts[state], 0),
    capped: queues.some(({ counts }) => isCapped(state, counts[state], limit)),
  });
  return Object.fromEntries(JOB_STATES.map((state) => [state, sum(state)])) as Counts;
}
