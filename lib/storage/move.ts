import type { JobError, JobState } from '../jobs/job-record.js';
import type { StoredJob } from './stored-job.js';

type Failure = Omit<JobError, 'at'>;

/** What becomes of a job. */
export type Outcome =
  | { type: 'completed'; result: string | null }
  | { type: 'failed'; error: Failure }
  | { type: 'cancelled' }
  | { type: 'removed' }
  /** An attempt failed and another is due after `delay`. */
  | { type: 'retrying'; error: Failure; delay: number }
  /** Runs again after `delay`, with no attempt used. */
  | { type: 'postponed'; delay: number; started: boolean }
  /** Claimed but never started: it is ready again, and keeps its slots. */
  | { type: 'unstarted' }
  /** Its process died. It runs again, with no attempt used. */
  | { type: 'crashed' }
  /** A failed or cancelled job, given its attempts back. */
  | { type: 'revived' };

/** One change of state. It happens only if the job is still in `from`. */
export interface Move {
  job: StoredJob;
  from: JobState;
  /** The claim that holds a running job. */
  token?: string;
  /** A job that ended after this time has run again, and is left alone. */
  finishedBy?: number;
  outcome: Outcome;
  /** Its handler may still be running, so slots keep its keys taken until the process gives them up. */
  lingers?: boolean;
  /** A user's transaction may have its claim locked. */
  contested?: boolean;
}

export function ends({ outcome: { type } }: Move): boolean {
  return type === 'completed' || type === 'failed' || type === 'cancelled' || type === 'removed';
}

/** Whether the job's handler may have started under this claim. */
export function mayHaveStarted({ from, outcome }: Move): boolean {
  return from === 'running' && outcome.type !== 'unstarted' && (outcome.type !== 'postponed' || outcome.started);
}

export const idsOf = (moves: readonly Move[]): number[] => moves.map(({ job }) => job.id);
