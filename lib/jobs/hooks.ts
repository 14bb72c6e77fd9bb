import type { Metadata } from './job-options.js';
import type { Job } from './job.js';

/** A job on its way in. */
export interface EnqueuingJob {
  readonly queue: string;
  readonly name: string;
  readonly data: unknown;
  /** Change or replace it to carry context, such as a tenant, to the handler. */
  metadata: Metadata;
}

export interface SolidQueueHooks {
  /** Runs in the caller's async context before each job is stored. A throw refuses the job. */
  onEnqueue?(job: EnqueuingJob): unknown;
  /** Wraps each attempt. Call `next` once, and return what it gives. */
  aroundJob?(job: Job, next: () => Promise<unknown>): unknown;
}
