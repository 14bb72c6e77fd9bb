import { describeError, log } from './log.js';

const LASTING_MS = 3000;

/** Paces one loop's retries, and logs a run of failures once instead of once a try. */
export class Outage {
  private failures = 0;
  private since = 0;
  private cause = '';

  constructor(
    private readonly activity: string,
    private readonly maxDelayMs: number = 2000,
  ) {}

  get ongoing(): boolean {
    return this.failures > 0;
  }

  /** Says what is wrong, once it has been for longer than a reconnection takes. */
  get lasting(): string | undefined {
    return this.ongoing && performance.now() - this.since > LASTING_MS
      ? `${this.activity} keeps failing: ${this.cause}`
      : undefined;
  }

  /** Returns how long to wait before the next try. */
  failed(error: unknown): number {
    this.cause = describeError(error);
    if (this.failures++ === 0) {
      this.since = performance.now();
      log.warn('database.failed', `${this.activity} failed and will be retried: ${this.cause}`);
    }
    return Math.min(25 * 2 ** this.failures, this.maxDelayMs) * (0.75 + Math.random() / 4);
  }

  succeeded(): void {
    if (this.failures > 0)
      log.info('database.recovered', `${this.activity} works again after ${this.failures} failures`);
    this.failures = 0;
  }
}
