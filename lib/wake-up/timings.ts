import { DeadlineError } from '../support/deadline.js';

/** In milliseconds. `checkEvery` or `longestRetry`, with the deadlines around it, stays under the promised 20 s. */
export const timings = {
  /** At most one signal leaves a process in each window. */
  window: 5,
  windowAfterFailure: 250,
  /** For a whole probe, a check, or sending one signal. */
  deadline: 2_000,
  checkEvery: 17_000,
  retryAfterLoss: 100,
  firstRetry: 2_000,
  longestRetry: 15_000,
  /** How long closing waits for the last signal to leave. */
  flush: 1_000,
};

/** The longest that a worker with default settings waits while signals do not cross processes. */
export const POLLING_MAX_INTERVAL = 1_000;

export function retryDelay(failuresInARow: number): number {
  return Math.min(timings.firstRetry * 2 ** (failuresInARow - 1), timings.longestRetry);
}

const TICKS = 10;

/**
 * Rejects at the deadline, or as soon as `signal` aborts. The deadline is counted in ticks, so that a handler that
 * blocks the event loop does not make a healthy server look silent.
 */
export function inTime<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    let ticks = 0;
    const timer = setInterval(() => {
      if (++ticks === TICKS) fail(new DeadlineError(`no answer within ${timings.deadline} ms`));
    }, timings.deadline / TICKS);
    const abort = (): void => fail(signal.reason);
    const finish = (): void => {
      clearInterval(timer);
      signal.removeEventListener('abort', abort);
    };
    const fail = (error: unknown): void => {
      finish();
      reject(error);
    };
    signal.addEventListener('abort', abort);
    if (signal.aborted) abort();
    void work.then(resolve, reject).finally(finish);
  });
}
