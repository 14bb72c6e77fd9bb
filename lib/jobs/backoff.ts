import type { CheckedJobOptions } from './job-options.js';

export type Backoff = NonNullable<CheckedJobOptions['backoff']>;

const HOUR = 3_600_000;
const DEFAULT_BACKOFF: Backoff = { type: 'exponential', delay: 1000, jitter: true };

/** Milliseconds to wait after `attempt` failed. Jitter only adds, so a retry is never earlier than its `delay`. */
export function retryDelay(
  attempt: number,
  backoff: Backoff = DEFAULT_BACKOFF,
  random: () => number = Math.random,
): number {
  if (typeof backoff === 'number') return backoff;
  const { type, delay, maxDelay = Math.max(HOUR, delay), jitter = 0 } = backoff;
  const grown = type === 'fixed' ? delay : delay * 2 ** Math.min(attempt - 1, 64);
  const spread = jitter === true ? 0.25 : Number(jitter);
  return Math.ceil(Math.min(grown * (1 + spread * random()), maxDelay));
}
