import { Bell } from './bell.js';
import { chunksByWeight } from './collections.js';

/** One caller's share of a combined operation. */
export interface Pending<Item, Result> {
  readonly item: Item;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

export interface CoalescerLimit<Item> {
  /** A group ends with the item that takes its weight to `max`. */
  max: number;
  weigh(item: Item): number;
}

/**
 * Combines concurrent calls, with no timer: what arrives while one group is in flight goes in the next.
 * Groups run in the async context that made the coalescer, never in a caller's.
 */
export class Coalescer<Item, Result> {
  private waiting: Pending<Item, Result>[] = [];
  private readonly bell = new Bell();
  private unanswered = 0;
  private onIdle: (() => void)[] = [];

  /** `run` answers every call in its group; if it throws, those left unanswered are rejected. */
  constructor(
    private readonly run: (group: Pending<Item, Result>[]) => Promise<void>,
    private readonly limit: CoalescerLimit<Item> = { max: Infinity, weigh: () => 1 },
  ) {
    void this.loop();
  }

  submit(item: Item): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ item, resolve, reject });
      if (this.unanswered++ === 0) this.bell.ring();
    });
  }

  /** Resolves when no call is waiting or in flight. */
  async idle(): Promise<void> {
    if (this.unanswered > 0) await new Promise<void>((resolve) => this.onIdle.push(resolve));
  }

  private async loop(): Promise<void> {
    for (;;) {
      await this.bell.wait();
      while (this.unanswered > 0) {
        // A tick comes after every pending promise, so the callers that the last group just answered join this one.
        await new Promise((resolve) => process.nextTick(resolve));
        for (const group of this.takeGroups()) {
          await this.run(group).catch((error: unknown) => group.forEach((call) => call.reject(error)));
          this.unanswered -= group.length;
        }
      }
      this.onIdle.splice(0).forEach((resolve) => resolve());
    }
  }

  private takeGroups(): Pending<Item, Result>[][] {
    const calls = this.waiting;
    this.waiting = [];
    return chunksByWeight(calls, this.limit.max, (call) => this.limit.weigh(call.item));
  }
}
