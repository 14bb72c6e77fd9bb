import { retryDelay } from '../jobs/backoff.js';
import { InvalidPayloadError, toJobError, UnrecoverableError } from '../jobs/errors.js';
import { describeThrown } from '../jobs/events.js';
import { encodeJson } from '../jobs/json.js';
import type { Outcome } from '../storage/move.js';
import { log } from '../support/log.js';
import type { Run } from './run.js';

/** An outcome, with what its event will carry. */
export interface Verdict {
  outcome: Outcome;
  result?: unknown;
  error?: unknown;
}

/** Puts a job back after a run that counts for nothing. */
export const putBack = (delay: number = 0): Verdict => ({ outcome: { type: 'postponed', delay, started: true } });

export const describeJob = ({ claimed }: Run): string => `Job ${claimed.id} (${claimed.name} on ${claimed.queue})`;

/** The work is done, so a result that cannot be stored is dropped rather than failing the job. */
export function encodeResult(run: Run, result: unknown, maxBytes: number): string | null {
  try {
    return encodeJson(result, 'result', maxBytes, 'maxPayloadBytes') || null;
  } catch (error) {
    // The path that the error names may hold job data.
    const reason =
      error instanceof InvalidPayloadError
        ? `it is not plain JSON of at most ${maxBytes} bytes`
        : describeThrown(error);
    log.warn('job.result_dropped', `${describeJob(run)} completed, but its result was not stored: ${reason}.`);
    return null;
  }
}

export function verdictOnFailure({ claimed: { attempts, policy } }: Run, thrown: unknown): Verdict {
  const error = toJobError(thrown);
  const attempt = attempts + 1;
  const final = attempt >= (policy.attempts ?? 1) || isUnrecoverable(thrown);
  return {
    outcome: final
      ? { type: 'failed', error }
      : { type: 'retrying', error, delay: retryDelay(attempt, policy.backoff) },
    error: thrown,
  };
}

function isUnrecoverable(thrown: unknown): boolean {
  try {
    return thrown instanceof UnrecoverableError;
  } catch {
    // Even `instanceof` throws on a revoked proxy.
    return false;
  }
}
