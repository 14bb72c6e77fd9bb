import { MAX_TIMER_MS } from './bell.js';

/** `waitFor` ran out of time, or the database did not answer a statement in time. */
export class DeadlineError extends Error {
  override readonly name = 'DeadlineError';
}

/** Rejects with a `DeadlineError` if `work` takes longer than `ms`. The work itself is not stopped. */
export function withDeadline<T>(work: Promise<T>, ms: number, what: string): Promise<T> {
  return new Promise((resolve, reject) => {
    const expire = (): void => reject(new DeadlineError(`${what} took longer than ${Math.round(ms)} ms`));
    // Timers fire before sockets are read, so after a blocked event loop an answer may already be waiting.
    const timer = setTimeout(() => setImmediate(expire), Math.min(ms, MAX_TIMER_MS));
    const stopTimer = (): void => clearTimeout(timer);
    work.then(stopTimer, stopTimer);
    work.then(resolve, reject);
  });
}

/** Whether `work` succeeded within `ms`. */
export function finishesWithin(work: Promise<unknown>, ms: number): Promise<boolean> {
  return withDeadline(work, ms, 'The work').then(
    () => true,
    () => false,
  );
}
