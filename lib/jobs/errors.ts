import { inspect } from 'node:util';
import type { JobError } from './job-record.js';

/** Thrown by a handler to fail its job at once, whatever attempts are left. */
export class UnrecoverableError extends Error {
  override readonly name: string = 'UnrecoverableError';
}

/** This process no longer holds the job, so nothing that it does can change the job's outcome. */
export class ClaimLostError extends Error {
  override readonly name = 'ClaimLostError';

  constructor(readonly jobId: string) {
    super(`Job ${jobId} is no longer held by this process: it was cancelled, timed out or handed to another worker.`);
  }
}

/** How `waitFor` reports a failed job. */
export class JobFailedError extends Error {
  override readonly name = 'JobFailedError';

  constructor(
    readonly jobId: string,
    readonly error: JobError | null,
  ) {
    super(`Job ${jobId} failed: ${error?.message ?? 'no error was recorded'}`, { cause: error });
  }
}

export class JobCancelledError extends Error {
  override readonly name = 'JobCancelledError';

  constructor(readonly jobId: string) {
    super(`Job ${jobId} was cancelled.`);
  }
}

export class JobNotFoundError extends Error {
  override readonly name = 'JobNotFoundError';

  constructor(readonly jobId: string) {
    super(`Job ${jobId} was not found: it was never committed, or it was removed or pruned.`);
  }
}

/** How `job.snooze` unwinds a handler. It is no failure, so error trackers should ignore it. */
export class JobSnoozedError extends Error {
  override readonly name = 'JobSnoozedError';

  constructor(readonly jobId: string) {
    super(`Job ${jobId} is snoozed. Let this error pass.`);
  }
}

export class JobTimeoutError extends Error {
  override readonly name = 'JobTimeoutError';

  constructor(timeoutMs: number) {
    super(`The job timed out after ${timeoutMs} ms.`);
  }
}

/** A job's data cannot be stored faithfully, is too large, or does not match its definition's schema. */
export class InvalidPayloadError extends Error {
  override readonly name = 'InvalidPayloadError';
}

const MAX_ERROR_TEXT = 8000;

/** Turns whatever was thrown into storable text. It never throws: getters, proxies and cycles included. */
export function toJobError(thrown: unknown): Omit<JobError, 'at'> {
  try {
    const { name, message, stack, cause } = Object(thrown) as Partial<Error>;
    const text = typeof message === 'string' ? message : typeof thrown === 'string' ? thrown : inspect(thrown);
    const trace = typeof stack === 'string' && cause instanceof Error ? `${stack}\nCaused by: ${cause.stack}` : stack;
    return {
      name: typeof name === 'string' ? name.slice(0, 200) : 'Error',
      message: text.slice(0, MAX_ERROR_TEXT),
      stack: typeof trace === 'string' ? trace.slice(0, MAX_ERROR_TEXT) : null,
    };
  } catch {
    return { name: 'Error', message: 'The handler threw a value that cannot be read.', stack: null };
  }
}
