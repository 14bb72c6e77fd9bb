import { describeError, log } from './log.js';

/** Paces one loop's retries, and logs a run of failures once instead of once a try. */
export class Outage {
  private failures = 0;

  constructor(
    private readonly activity: string,
    private readonly maxDelayMs: number = 2000,
  ) {}

  get ongoing(): boolean {
    return this.failures > 0;
  }

  /** Returns how long to wait before the next try. */
  failed(error: unknown): number {
    if (this.failures++ === 0)
      log.warn('database.failed', `${this.activity} failed and will be retried: ${describeError(error)}`);
    return Math.min(25 * 2 ** this.failures, this.maxDelayMs) * (0.75 + Math.random() / 4);
  }

  succeeded(): void {
    if (this.failures > 0)
      log.info('database.recovered', `${this.activity} works again after ${this.failures} failures`);
    this.failures = 0;
  }
}
