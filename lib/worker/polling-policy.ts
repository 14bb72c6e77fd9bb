import type { PollingSettings } from '../config/settings.js';
import { POLLING_MAX_INTERVAL } from '../wake-up/timings.js';

/** While signals cross processes, polling is only a safety net. */
const SIGNALLED_MAX_INTERVAL = 5_000;
const IDLE_AFTER = 5;
const SPRINT_AFTER = 10;
const JITTER = 0.1;
/** Waiting nine times an empty poll's duration keeps a connection busy a tenth of the time. */
const REST_PER_POLL = 9;

export interface Poll {
  jobs: number;
  durationMs: number;
}

export interface Wait {
  wait: number;
  /** The soonest that this worker may share another worker's poll. */
  earliest: number;
}

/** How long one worker waits between polls, from what its polls found. No timers, clock or I/O. */
export class PollingPolicy {
  emptyRun = 0;
  busyRun = 0;
  private next: number;
  private rest = 0;
  /** The job counts of the latest polls, as a ring with running totals. */
  private readonly window: number[] = [];
  private oldest = 0;
  private jobsInWindow = 0;
  private hitsInWindow = 0;

  constructor(
    private readonly settings: PollingSettings,
    private readonly crossesProcesses: () => boolean,
  ) {
    this.next = settings.baseInterval;
  }

  get maxInterval(): number {
    const { maxInterval, minInterval, baseInterval } = this.settings;
    if (maxInterval !== undefined) return maxInterval;
    return Math.max(this.crossesProcesses() ? SIGNALLED_MAX_INTERVAL : POLLING_MAX_INTERVAL, minInterval, baseInterval);
  }

  /** Clamped as it is read, so that losing the wake-up path shortens it at once. */
  get interval(): number {
    return this.settings.adaptive ? this.clamp(this.next) : this.settings.baseInterval;
  }

  record({ jobs, durationMs }: Poll): void {
    this.emptyRun = jobs > 0 ? 0 : this.emptyRun + 1;
    this.busyRun = jobs > 0 ? this.busyRun + 1 : 0;
    this.rest = jobs > 0 ? 0 : durationMs * REST_PER_POLL;
    this.remember(jobs);
    const from = jobs > 0 ? Math.min(this.interval, this.settings.baseInterval) : this.interval;
    this.next = this.clamp(this.adapt(from));
  }

  /** `random` is from 0 to 1. */
  wait(random: number): Wait {
    const { adaptive, minInterval } = this.settings;
    if (!adaptive) return { wait: this.interval, earliest: this.interval };
    const jittered = this.interval * (1 + JITTER * (2 * random - 1));
    const wait = this.clamp(Math.max(jittered, this.rest));
    return { wait, earliest: Math.min(wait, Math.max(minInterval, wait / 2)) };
  }

  private adapt(interval: number): number {
    const { baseInterval, backoffFactor, speedupFactor } = this.settings;
    if (this.emptyRun >= IDLE_AFTER) return interval * backoffFactor * Math.min(1 + 0.1 * this.emptyRun, 3);
    const polls = this.window.length;
    const busy = this.hitsInWindow / polls > 0.6 || this.jobsInWindow / polls > 2;
    if (busy) return interval * speedupFactor * (this.busyRun >= SPRINT_AFTER ? 0.8 : 1);
    return interval + (baseInterval - interval) * 0.05;
  }

  private remember(jobs: number): void {
    const forgotten = this.window[this.oldest] ?? 0;
    this.window[this.oldest] = jobs;
    this.oldest = (this.oldest + 1) % this.settings.windowSize;
    this.jobsInWindow += jobs - forgotten;
    this.hitsInWindow += Math.sign(jobs) - Math.sign(forgotten);
  }

  private clamp(interval: number): number {
    return Math.min(Math.max(interval, this.settings.minInterval), this.maxInterval);
  }
}
