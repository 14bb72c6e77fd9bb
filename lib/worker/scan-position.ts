import type { Position } from '../storage/dialect.js';
import type { Run } from './run.js';

/** Head scans get about a tenth of the time. */
const REST_PER_HEAD_SCAN = 10;
const SLOW_HEAD_SCAN_MS = 10;
const COST_PER_JOB_MS = 0.01;

/**
 * Where a worker's claims start. Claimed rows leave dead entries at the head of a queue, and an old snapshot keeps
 * them there, so a busy worker goes on from its last job. It returns to the head often enough to skip nothing for long.
 */
export class ScanPosition {
  private readonly reached = new Map<string, Position>();
  private headCostMs = 0;
  private previousCostMs = 0;
  private headDueAt = 0;
  private resumed = false;

  /** Where the next claim starts in each queue. */
  next(now: number): ReadonlyMap<string, Position> {
    if (now >= this.headDueAt) this.reached.clear();
    this.resumed = this.reached.size > 0;
    return this.reached;
  }

  /** Notes a claim, and returns how soon the head has to be looked at if that claim was short. */
  record(runs: readonly Run[], full: boolean, durationMs: number, now: number): number {
    if (!this.resumed) {
      const costMs = Math.max(0, durationMs - runs.length * COST_PER_JOB_MS);
      // The lesser of two scans, so that one hiccup does not pass for a slow head.
      this.headCostMs = Math.min(costMs, this.previousCostMs);
      this.previousCostMs = costMs;
      this.headDueAt = now + REST_PER_HEAD_SCAN * this.headCostMs;
    }
    if (!full && this.headCostMs < SLOW_HEAD_SCAN_MS) this.rewind();
    else for (const { claimed } of runs) this.reached.set(claimed.queue, claimed);
    for (const [queue, { priority, id }] of this.reached) this.reached.set(queue, { priority, id });
    return this.resumed ? Math.max(0, this.headDueAt - now) : Infinity;
  }

  rewind(): void {
    this.headDueAt = 0;
  }
}
