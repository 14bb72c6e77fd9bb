import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Database } from 'better-sqlite3';
import { Turns } from '../turns.js';

/** A transaction of the app's that has only read so far fails at its first write if ours commits in between. */
const COURTESY_MS = 250;
/** SQLite keeps no line of waiting processes, so a busy one leaves a gap for the others this often. */
const STREAK_MS = 40;
const GAP_MS = 4;

export function isBusy(error: unknown): boolean {
  return String((Object(error) as { code?: string }).code).startsWith('SQLITE_BUSY');
}

/** Repeats `attempt` until it returns true, sleeping where SQLite's own busy handler would block the event loop. */
export async function whenFree(attempt: () => boolean): Promise<void> {
  for (let tries = 0; ; tries++) {
    try {
      if (attempt()) return;
    } catch (error) {
      if (!isBusy(error)) throw error;
    }
    await sleep(tries < 500 ? 1 : 10);
  }
}

/**
 * The database's one write transaction, given to this process's callers in turn.
 *
 * The app's connection waits for it synchronously, so it would never be freed if the app's code ran while we hold it.
 * It cannot: the lock is taken at the start of a macrotask, and a transaction awaits nothing but its own statements.
 */
export class WriteLock {
  private readonly turns = new Turns();
  private streakBegan = 0;
  private freedAt = -Infinity;

  constructor(
    private readonly writer: Database,
    private readonly app: Database,
  ) {}

  /** `checkWanted` throws to give up waiting. */
  async take(checkWanted: () => void): Promise<void> {
    const courteousUntil = this.writer === this.app ? Infinity : performance.now() + COURTESY_MS;
    await this.turns.take();
    try {
      await (this.freedAt - this.streakBegan > STREAK_MS && this.isInStreak() ? sleep(GAP_MS + 1) : nextTurn());
      await whenFree(() => {
        checkWanted();
        if (this.app.inTransaction && performance.now() < courteousUntil) return false;
        this.writer.exec('BEGIN IMMEDIATE');
        return true;
      });
      if (!this.isInStreak()) this.streakBegan = performance.now();
    } catch (error) {
      this.turns.pass();
      throw error;
    }
  }

  /** Rolls back whatever was not committed. */
  free(): void {
    try {
      if (this.writer.inTransaction) this.writer.exec('ROLLBACK');
    } finally {
      this.freedAt = performance.now();
      this.turns.pass();
    }
  }

  private isInStreak(): boolean {
    return performance.now() - this.freedAt < GAP_MS;
  }
}
