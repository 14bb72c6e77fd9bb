import type { Database } from '../storage/database.js';
import { countTrial } from '../storage/details-store.js';
import { LANES } from '../storage/dialect.js';
import type { Outcome } from '../storage/move.js';
import type { ClaimedJob } from '../storage/stored-job.js';
import { type Clearance, clearForStart, waitForUniqueKeys } from '../storage/unique-store.js';
import { Coalescer } from '../support/coalescer.js';
import { finishesWithin } from '../support/deadline.js';
import type { Run } from './run.js';

/** A job that this many processes in a row died holding may be what kills them. */
const CRASHES_TO_SUSPECT = 2;
const TRIAL_WAIT_MS = 1000;

const isSuspect = (job: ClaimedJob): boolean => job.crashes >= CRASHES_TO_SUSPECT;

export const needsClearance = (job: ClaimedJob): boolean => job.policy.unique !== undefined || isSuspect(job);

/** The last checks before a unique job or a suspect starts. */
export class StartGate {
  private trial?: { run: Run; ended: Promise<void>; end: () => void };
  private readonly waitingForKeys = new Set<number>();

  private readonly uniqueKeys = new Coalescer<ClaimedJob, Clearance>(async (calls) => {
    const clearances = await this.database.transaction('worker', (session) =>
      clearForStart(
        session,
        calls.map(({ item }) => item),
      ),
    );
    calls.forEach((call, index) => call.resolve(clearances[index]!));
  });

  constructor(private readonly database: Database) {}

  /** Resolves with nothing if the job may start, and otherwise with how to put it back. */
  async clear(run: Run): Promise<Outcome | undefined> {
    const { claimed } = run;
    const later = (delay: number): Outcome => ({ type: 'postponed', delay, started: false });
    try {
      if (isSuspect(claimed) && !(await this.beginTrial(run))) return later(TRIAL_WAIT_MS);
      if (!claimed.policy.unique) return undefined;
      const { waitMs, busy, data } = await this.uniqueKeys.submit(claimed);
      if (busy) void this.clearWhenFree(claimed);
      claimed.data = data ?? claimed.data;
      return waitMs > 0 ? later(waitMs) : undefined;
    } catch {
      // The settler reports the outage, and the next claim reads the job afresh.
      return { type: 'unstarted' };
    }
  }

  /** Call once a run is settled. */
  leave(run: Run): void {
    if (this.trial?.run !== run) return;
    this.trial.end();
    this.trial = undefined;
  }

  /** Waits in line for a busy key while the job is put back, so that the job's next claim finds it cleared. */
  private async clearWhenFree(job: ClaimedJob): Promise<void> {
    if (this.waitingForKeys.has(job.id) || this.waitingForKeys.size >= LANES.unique.connections / 2) return;
    this.waitingForKeys.add(job.id);
    await this.database
      .transaction('unique', (session) => waitForUniqueKeys(session, [job]).then(() => clearForStart(session, [job])))
      // The next claim tries again.
      .catch(() => undefined);
    this.waitingForKeys.delete(job.id);
  }

  /** Suspects run one at a time in a process, so that its death points at one of them. */
  private async beginTrial(run: Run): Promise<boolean> {
    const giveUpAt = performance.now() + TRIAL_WAIT_MS;
    while (this.trial)
      if (!(await finishesWithin(this.trial.ended, Math.max(0, giveUpAt - performance.now())))) return false;
    let end!: () => void;
    const ended = new Promise<void>((resolve) => (end = resolve));
    this.trial = { run, ended, end };
    await this.database.session('worker', (session) => countTrial(session, run.claimed.id));
    return true;
  }
}
