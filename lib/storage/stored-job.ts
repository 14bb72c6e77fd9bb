import type { JobPolicy } from '../jobs/job-policy.js';

/** A checked and encoded job, not yet stored. */
export interface NewJob {
  /** Set where the id had to be known before the job was written. */
  id?: number;
  queue: string;
  name: string;
  priority: number;
  data: string;
  policy: JobPolicy;
  policyText: string | null;
  /** Milliseconds from the database's now; ignored if `runAt` is set. */
  delay: number;
  runAt: number | null;
}

/** Enough of a stored job to move it between states. */
export interface StoredJob {
  id: number;
  queue: string;
  name: string;
  priority: number;
  /** The length of its data. */
  size: number;
  policy: JobPolicy;
}

export interface ClaimedJob extends StoredJob {
  token: string;
  data: string;
  enqueuedAt: number;
  readyAt: number;
  /** Attempts used before this claim. */
  attempts: number;
  /** How many processes in a row died holding it. */
  crashes: number;
}
