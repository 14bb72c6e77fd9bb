import type { Database } from '../storage/database.js';
import { MINUTE, pruneThroughput, storeThroughput, type Tally } from '../storage/throughput-store.js';

/** Counts this process's work by the minute, for the dashboard's charts. An idle process writes nothing. */
export class Throughput {
  private tallies = new Map<string, Tally>();
  private minute = currentMinute();
  private changed = false;
  private prunedAt = 0;

  constructor(
    private readonly database: Database,
    private readonly processId: string,
  ) {}

  started(queue: string, waitedMs: number): void {
    const tally = this.tallyOf(queue);
    tally.started++;
    tally.wait_ms += Math.round(waitedMs);
  }

  ended(queue: string, how: 'completed' | 'failed'): void {
    this.tallyOf(queue)[how]++;
  }

  async flush(): Promise<void> {
    const { tallies, minute, changed } = this;
    this.changed = false;
    this.minute = currentMinute();
    if (this.minute !== minute) this.tallies = new Map();
    if (!changed) return;
    await storeThroughput(this.database, this.processId, minute, tallies);
    if (this.prunedAt < minute) await pruneThroughput(this.database, (this.prunedAt = minute));
  }

  private tallyOf(queue: string): Tally {
    this.changed = true;
    let tally = this.tallies.get(queue);
    if (!tally) this.tallies.set(queue, (tally = { started: 0, completed: 0, failed: 0, wait_ms: 0 }));
    return tally;
  }
}

function currentMinute(): number {
  return Math.floor(Date.now() / MINUTE) * MINUTE;
}
