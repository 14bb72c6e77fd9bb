import { timings } from './timings.js';

/**
 * Bounds signals by time. The first of a burst leaves at once; the rest are merged and leave when the window
 * reopens and the previous send has ended, so a slow server builds no backlog.
 */
export class SignalThrottle {
  private readonly pending = new Set<string>();
  private opensAt = 0;
  private timer?: NodeJS.Timeout;
  private sending?: Promise<void>;

  /** `send` resolves with whether it succeeded, and never rejects. */
  constructor(private readonly send: (queues: string[]) => Promise<boolean>) {}

  add(queues: string[]): void {
    for (const queue of queues) this.pending.add(queue);
    this.advance();
  }

  /** Uses the window, if it is open, for a signal that the caller sends itself. */
  takeWindow(): boolean {
    const now = performance.now();
    if (now < this.opensAt) return false;
    this.opensAt = now + timings.window;
    return true;
  }

  /** Sends what is waiting, whatever the window. */
  async flush(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    await Promise.all([this.sending, this.pending.size > 0 && this.sendPending()]);
  }

  private advance(): void {
    if (this.sending || this.timer || this.pending.size === 0) return;
    if (this.takeWindow()) {
      this.sending = this.sendPending().then((sent) => {
        if (!sent) this.opensAt = performance.now() + timings.windowAfterFailure;
        this.sending = undefined;
        this.advance();
      });
    } else {
      const reopen = (): void => {
        this.timer = undefined;
        this.advance();
      };
      this.timer = setTimeout(reopen, Math.max(1, Math.ceil(this.opensAt - performance.now())));
    }
  }

  private sendPending(): Promise<boolean> {
    const queues = [...this.pending];
    this.pending.clear();
    return this.send(queues);
  }
}
