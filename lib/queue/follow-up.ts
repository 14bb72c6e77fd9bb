import type { SolidQueueEvents } from '../jobs/events.js';
import { findDoneBatches, finishBatches } from '../storage/batch-store.js';
import type { Database } from '../storage/database.js';
import { Effects } from '../storage/placement.js';
import { readListening } from '../storage/process-store.js';
import { takeIn } from '../storage/slot-store.js';
import { Coalescer } from '../support/coalescer.js';
import { chunksByWeight } from '../support/collections.js';
import { finishesWithin } from '../support/deadline.js';
import { describeError, log } from '../support/log.js';
import type { WakeUpSelector } from '../wake-up/wake-up-selector.js';

const ORDERING_WAIT_MS = 2000;
const COMPARE_TRANSPORTS_EVERY_MS = 5000;

const unionOf = <T>(calls: { item: Set<T> }[]): T[] => [...new Set(calls.flatMap(({ item }) => [...item]))];

/**
 * Does what a committed change calls for: wakes workers, admits keyed jobs and finishes batches.
 * All of it only saves time. Whatever is missed here, a poll or a heartbeat finds.
 */
export class FollowUp {
  /** Set by this process's workers, which free rate slots when their windows end. */
  onRateCharged?: (freesInMs: number) => void;
  private compareTransportsAt = 0;

  private readonly intakes = new Coalescer<void, void>(async (calls) => {
    await this.attempt('Admitting jobs', async () => {
      while (await this.takeIn());
    });
    for (const call of calls) call.resolve();
  });

  // Apart from the others, so that an ordered job does not wait behind other keys' backlog.
  private readonly orderedIntakes = new Coalescer<Set<string>, void>(async (calls) => {
    await this.attempt('Admitting jobs', async () => {
      for (const keys of chunksByWeight(unionOf(calls), 1000)) while (await this.takeIn(keys));
    });
    for (const call of calls) call.resolve();
  });

  private readonly batchChecks = new Coalescer<Set<number>, void>(async (calls) => {
    await this.attempt('Finishing batches', () => this.finishBatches(unionOf(calls)));
    for (const call of calls) call.resolve();
  });

  constructor(
    private readonly database: Database,
    private readonly wakeUp: WakeUpSelector,
    private readonly events: SolidQueueEvents,
  ) {}

  /** `notified`: the commit itself carried the signal to other processes. */
  after(effects: Effects, notified: boolean = false): void {
    if (effects.queues.size > 0) this.signal([...effects.queues], notified);
    if (effects.intake) void this.intakes.submit();
    if (effects.batches.size > 0) void this.batchChecks.submit(effects.batches);
    if (effects.rateFreesIn < Infinity) this.onRateCharged?.(effects.rateFreesIn);
  }

  /** As `after`, and waits for ordered jobs to be in line, so that a commit that follows this one queues behind it. */
  afterEnqueue(effects: Effects, notified: boolean = false): Promise<unknown> | undefined {
    if (effects.orderedKeys.size === 0) return void this.after(effects, notified);
    const inLine = this.orderedIntakes.submit(effects.orderedKeys).then(() => this.after(effects, notified));
    return finishesWithin(inLine, ORDERING_WAIT_MS);
  }

  /** Takes in one batch of keyed jobs, and says whether there may be more. */
  async takeIn(only?: string[]): Promise<boolean> {
    const taken = await takeIn(this.database, only);
    if (taken) this.after(Object.assign(taken.effects, { intake: false }));
    return taken?.more ?? false;
  }

  /** Finishes those of `ids`, or else of all batches, that have no pending member. */
  async finishBatches(ids?: number[]): Promise<boolean> {
    const done = await findDoneBatches(this.database.reader('worker'), ids);
    if (done.length === 0) return false;
    this.after(
      await this.database.transaction('worker', async (session) => {
        const effects = new Effects();
        await finishBatches(session, done, effects);
        return effects;
      }),
    );
    return true;
  }

  async idle(): Promise<void> {
    await this.batchChecks.idle();
    await this.orderedIntakes.idle();
    await this.intakes.idle();
  }

  private signal(queues: string[], notified: boolean): void {
    if (notified) this.wakeUp.signalLocally(queues);
    else this.wakeUp.signal(queues);
    if (performance.now() < this.compareTransportsAt) return;
    this.compareTransportsAt = performance.now() + COMPARE_TRANSPORTS_EVERY_MS;
    // Only a warning depends on it, and an outage is reported elsewhere.
    this.compareTransports().catch(() => undefined);
  }

  private async compareTransports(): Promise<void> {
    await this.wakeUp.capability();
    this.wakeUp.compareWithWorkers(await readListening(this.database.reader('worker')));
  }

  private async attempt(activity: string, work: () => Promise<unknown>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (this.database.closed) return;
      log.warn('database.failed', `${activity} failed, and is left to the next heartbeat: ${describeError(error)}`);
      this.events.publishError(error);
    }
  }
}
