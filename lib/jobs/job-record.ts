import type { Metadata } from './job-options.js';

export const JOB_STATES = ['scheduled', 'blocked', 'ready', 'running', 'completed', 'failed', 'cancelled'] as const;
export type JobState = (typeof JOB_STATES)[number];
export type FinishedState = 'completed' | 'failed' | 'cancelled';
export type JobCounts = Record<JobState, number>;

export function isFinished(state: string): state is FinishedState {
  return state === 'completed' || state === 'failed' || state === 'cancelled';
}

export interface JobError {
  name: string;
  message: string;
  stack: string | null;
  at: Date;
}

/** The limit that a blocked job waits for. */
export interface BlockedBy {
  type: 'concurrencyLimit' | 'rateLimit';
  key: string;
  group?: string;
  /** Up to ten of the jobs that hold the key. */
  holders: string[];
}

/** A job as it is stored. */
export interface JobRecord<Data = unknown, Result = unknown> {
  id: string;
  queue: string;
  name: string;
  data: Data;
  metadata: Metadata;
  state: JobState;
  priority: number;
  /** Attempts made, the running one included. */
  attempt: number;
  maxAttempts: number;
  result: Result | null;
  error: JobError | null;
  errors: JobError[];
  progress: unknown;
  blockedBy: BlockedBy | null;
  batchId: string | null;
  enqueuedAt: Date;
  runAt: Date;
  finishedAt: Date | null;
}

export interface JobFilter {
  queue?: string;
  name?: string;
  state?: JobState;
  /** A `unique`, `concurrencyLimit` or `rateLimit` key. */
  key?: string;
  batchId?: string;
  /** Enqueued at or after this time. */
  since?: Date;
  /** Enqueued before this time. */
  until?: Date;
}

export interface AddResult {
  id: string;
  duplicate: boolean;
}

/** Ids are strings in the API and numbers inside. Text that no job or batch can have as its id gives 0, which none has. */
export function parseId(id: string): number {
  if (typeof id !== 'string' && typeof id !== 'number')
    throw new TypeError(`An id is a string, but this is ${typeof id}.`);
  return /^[1-9]\d{0,14}$/.test(id) ? Number(id) : 0;
}
