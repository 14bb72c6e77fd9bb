import { describeError } from '../support/log.js';
import { finishesWithin } from '../support/deadline.js';
import { inTime, retryDelay, timings } from './timings.js';
import type { WakeUpAdapter, WakeUpCapability } from './wake-up-adapter.js';
import { polling, type PathEvents, type PathState, type WakeUpPath } from './wake-up-path.js';

const ASSUMED: WakeUpCapability = {
  adapter: 'configured',
  crossesProcesses: true,
  measuredFloorMs: null,
  reason: 'The adapter given as wakeUpAdapter reports no capability, so it is assumed to cross processes.',
};

/** Turns a throw into a rejection. */
async function call<T>(method: () => T): Promise<Awaited<T>> {
  return await method();
}

/** An adapter object, taken at its word. Whatever it throws, and however long it hangs, the queue carries on. */
export class ConfiguredPath implements WakeUpPath {
  state: PathState | undefined;
  private reported?: WakeUpCapability;
  private readonly errors = new Map<'signal' | 'subscribe' | 'capability', string>();
  private subscription?: Promise<void>;
  private wanted = false;
  private refreshing?: Promise<void>;
  private nextRefresh?: NodeJS.Timeout;
  private retry?: NodeJS.Timeout;
  private readonly closed = new AbortController();

  constructor(
    private readonly adapter: WakeUpAdapter,
    private readonly events: PathEvents,
  ) {}

  /** Asks the adapter again each time, as its capability may change. */
  ready(): Promise<void> {
    return (this.refreshing ??= this.refresh().finally(() => (this.refreshing = undefined)));
  }

  async send(queues: string[]): Promise<boolean> {
    const failedBefore = this.errors.has('signal');
    const sent = await this.attempt('signal', () => this.adapter.signal(queues));
    if (sent === failedBefore) this.report();
    return sent;
  }

  listen(wanted: boolean): void {
    this.wanted = wanted;
    // An adapter has no way to unsubscribe short of closing, so it is subscribed to once.
    if (wanted) this.subscription ??= this.subscribe(1);
    this.report();
  }

  async close(): Promise<void> {
    this.closed.abort(new Error('closed'));
    clearTimeout(this.nextRefresh);
    clearTimeout(this.retry);
    await finishesWithin(
      call(() => this.adapter.close?.()),
      timings.flush,
    );
  }

  private async refresh(): Promise<void> {
    if (this.closed.signal.aborted) return;
    const { adapter } = this;
    const ask = async (): Promise<void> => {
      this.reported = await (typeof adapter.capability === 'function' ? adapter.capability() : adapter.capability);
    };
    await Promise.all([this.attempt('capability', ask), this.subscription]);
    this.reported ??= ASSUMED;
    this.report();
    clearTimeout(this.nextRefresh);
    if (!this.closed.signal.aborted) this.nextRefresh = setTimeout(() => void this.ready(), timings.checkEvery).unref();
  }

  private async subscribe(attempt: number): Promise<void> {
    const hear = (queues?: unknown): void =>
      this.events.wake(Array.isArray(queues) && queues.length > 0 ? queues : undefined);
    const subscribing = call(() => this.adapter.subscribe(hear));
    // One that is only slow may yet succeed, so only one that fails is repeated.
    subscribing.then(
      () => {
        this.errors.delete('subscribe');
        this.report();
        this.events.wake();
      },
      () => {
        if (this.closed.signal.aborted) return;
        this.retry = setTimeout(() => void this.subscribe(attempt + 1), retryDelay(attempt)).unref();
      },
    );
    await this.attempt('subscribe', () => subscribing);
    this.report();
  }

  private async attempt(method: 'signal' | 'subscribe' | 'capability', work: () => unknown): Promise<boolean> {
    try {
      await inTime(call(work), this.closed.signal);
      this.errors.delete(method);
      return true;
    } catch (error) {
      this.errors.set(method, `The wakeUpAdapter's ${method}() failed: ${describeError(error)}. Check that adapter.`);
      return false;
    }
  }

  private report(): void {
    if (!this.reported || this.closed.signal.aborted) return;
    const problems = [...this.errors.values()].join(' ');
    let capability = problems ? { ...this.reported, reason: problems } : this.reported;
    if (this.errors.has('subscribe')) capability = polling(problems);
    this.state = {
      capability,
      degraded: this.errors.size > 0,
      sendsOn: this.reported.crossesProcesses ? this.reported.adapter : undefined,
      hearsOn: capability.crossesProcesses && this.wanted ? capability.adapter : undefined,
    };
    this.events.updated();
  }
}
