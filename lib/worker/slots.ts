import { AsyncResource } from 'node:async_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Bell } from '../support/bell.js';
import type { JobRunner, RunObserver } from './job-runner.js';
import type { Handler, Run } from './run.js';

/** Beyond its free slots a worker holds about this much work, so that a slot never waits for a claim. */
const PREFETCH_MS = 25;
const MAX_PREFETCH = 3000;
/** A job that has not started by then goes back. This bounds how long a priority, a pause or an idle worker waits. */
const GIVE_BACK_AFTER_MS = 100;
const YIELD_EVERY_MS = 5;
/** Claiming stops while this much is prefetched, or this much waits to be settled. */
export const MAX_WAITING_BYTES = 8_000_000;
const MAX_UNSETTLED = 6000;

/** Starts a worker's claimed jobs as its slots come free, and says how many more it can use. */
export class Slots implements RunObserver {
  /** Rings when `room` may have grown. */
  readonly roomBell = new Bell();
  running = 0;
  /** Counts the times that jobs were given back. */
  giveBacks = 0;
  private givingBack = 0;
  private waiting: Run[] = [];
  private next = 0;
  private waitingBytes = 0;
  private unsettled = 0;
  private unsettledBytes = 0;
  /** Unknown at first, which counts as slow. */
  private meanHandlerMs = Infinity;
  /** Handler time is not all: in a process that is short of CPU, a job also waits for its turn of the event loop. */
  private prefetchCeiling = MAX_PREFETCH;
  private readonly startBell = new Bell();
  private yieldAt = 0;
  private closed = false;

  constructor(
    readonly concurrency: number,
    private readonly runner: JobRunner,
    private readonly handlerOf: (run: Run) => Handler,
    private readonly onGiveBack: () => void,
  ) {}

  /** How many jobs are worth claiming now. */
  room(): number {
    // A claim now would overtake the jobs that are on their way back.
    if (this.givingBack > 0) return 0;
    if (this.unsettled >= MAX_UNSETTLED || Math.max(this.waitingBytes, this.unsettledBytes) >= MAX_WAITING_BYTES)
      return 0;
    const slow = this.meanHandlerMs > 2 * PREFETCH_MS;
    const prefetch = slow
      ? 0
      : Math.min(Math.floor((PREFETCH_MS * this.concurrency) / this.meanHandlerMs), this.prefetchCeiling);
    const ahead = this.running + this.waiting.length - this.next - this.concurrency;
    // Topping up only from half empty keeps claims large.
    return ahead <= prefetch / 2 ? prefetch - ahead : 0;
  }

  /** `giveBacksBefore` is from when the claim began. One that a give-back overlapped holds later jobs, and goes back too. */
  offer(runs: readonly Run[], giveBacksBefore: number): void {
    if (runs.length === 0) return;
    // A few jobs start at once. Before many do, the next claim gets its turn, so that the database works meanwhile.
    this.yieldAt = runs.length > this.concurrency ? 0 : performance.now() + YIELD_EVERY_MS;
    this.prefetchCeiling = Math.min(Math.ceil(this.prefetchCeiling * 1.1) + 1, MAX_PREFETCH);
    this.waiting = [...this.waiting.slice(this.next), ...runs];
    this.next = 0;
    for (const { claimed } of runs) this.waitingBytes += claimed.size;
    if (this.closed || this.giveBacks !== giveBacksBefore) this.giveBack();
    this.startBell.ring();
  }

  /** Starts jobs until closed. They all start from this loop, so none inherits another's async context. */
  async startJobs(): Promise<void> {
    while (!this.closed) {
      const now = performance.now();
      const run = this.waiting[this.next];
      const patienceMs = run ? run.claimedAt + GIVE_BACK_AFTER_MS - now : Infinity;
      if (patienceMs <= 0) {
        this.meanHandlerMs = Infinity;
        this.prefetchCeiling = Math.floor(Math.min(this.prefetchCeiling, this.waiting.length) / 2);
        this.giveBack();
      } else if (!run || this.running >= this.concurrency) {
        await this.startBell.wait(patienceMs);
      } else if (now >= this.yieldAt) {
        // Handlers that never wait would otherwise starve timers, sockets and the heartbeat.
        await nextTurn();
        const resumedAt = performance.now();
        this.yieldAt = resumedAt + YIELD_EVERY_MS;
        if (this.waiting[this.next] === run) this.start(run, resumedAt);
      } else {
        this.start(run, now);
      }
    }
  }

  close(): void {
    this.closed = true;
    this.giveBack();
    this.startBell.ring();
    this.roomBell.ring();
  }

  returned(run: Run, handlerMs: number): void {
    this.running--;
    this.unsettled++;
    this.unsettledBytes += run.claimed.size;
    this.meanHandlerMs = this.meanHandlerMs === Infinity ? handlerMs : this.meanHandlerMs * 0.9 + handlerMs * 0.1;
    this.startBell.ring();
    if (this.room() > 0) this.roomBell.ring();
  }

  settled(run: Run): void {
    this.unsettled--;
    this.unsettledBytes -= run.claimed.size;
    this.roomBell.ring();
  }

  private start(run: Run, now: number): void {
    this.running++;
    this.waitingBytes -= run.claimed.size;
    if (++this.next === this.waiting.length) this.clear();
    // A scope of its own, so that a handler's `enterWith` ends with its job.
    void new AsyncResource('SolidQueueJob').runInAsyncScope(
      this.runner.run,
      this.runner,
      run,
      this.handlerOf(run),
      this,
      now,
    );
  }

  private giveBack(): void {
    const returns = this.waiting.slice(this.next).map((run) => this.runner.giveBack(run));
    this.clear();
    this.giveBacks++;
    this.givingBack++;
    void Promise.all(returns).then(() => {
      this.givingBack--;
      this.onGiveBack();
      this.roomBell.ring();
    });
  }

  private clear(): void {
    this.waiting = [];
    this.next = this.waitingBytes = 0;
  }
}
