import type { FollowUp } from '../queue/follow-up.js';
import type { Database } from '../storage/database.js';
import type { ClaimSource } from '../storage/dialect.js';
import { Effects } from '../storage/placement.js';
import { Coalescer, type Pending } from '../support/coalescer.js';
import type { Holdings } from './holdings.js';
import { Run } from './run.js';

interface Wish {
  limit: number;
  maxBytes: number;
  sources: Omit<ClaimSource, 'token'>[];
}

interface Claimed {
  runs: Run[];
  /** Milliseconds until the next scheduled job is due. */
  dueIn: number | null;
  durationMs: number;
}

/** Claims for all of a process's workers, in one statement for those that ask together. */
export class Claimer {
  /** For each sleeping worker, how to wake it and from when it would rather share a poll than wait for its own. */
  private readonly sleepers = new Map<() => void, number>();
  private readonly coalescer = new Coalescer<Wish, Claimed>((calls) => this.claimTogether(calls));

  constructor(
    private readonly database: Database,
    private readonly holdings: Holdings,
    private readonly followUp: FollowUp,
  ) {}

  claim(wish: Wish): Promise<Claimed> {
    return this.coalescer.submit(wish);
  }

  /** Sleeps as `sleep` does. Waking takes along the sleepers that are nearly due, so idle queues cost one poll in all. */
  async sleepTogether(sleep: Promise<void>, wake: () => void, earliestMs: number): Promise<void> {
    this.sleepers.set(wake, performance.now() + earliestMs);
    await sleep;
    if (!this.sleepers.delete(wake)) return;
    const now = performance.now();
    for (const [wakeOther, earliest] of this.sleepers) {
      if (earliest <= now && this.sleepers.delete(wakeOther)) wakeOther();
    }
  }

  private async claimTogether(calls: Pending<Wish, Claimed>[]): Promise<void> {
    const { holdings } = this;
    const requests = calls.map(({ item }) => ({
      ...item,
      sources: item.sources.map((source) => ({ ...source, token: holdings.newToken() })),
    }));
    try {
      let startedAt = 0;
      const results = await this.database.session('worker', (session) => {
        startedAt = performance.now();
        return session.dialect.claim(session, holdings.processId, requests);
      });
      const now = performance.now();
      results.forEach(({ jobs, dueIn, now: clock }, index) => {
        const runs = jobs.map((job) => new Run(job, now, Math.max(0, clock - job.readyAt)));
        for (const run of runs) holdings.add(run);
        calls[index]!.resolve({ runs, dueIn, durationMs: now - startedAt });
      });
      if (results.some(({ intake }) => intake)) this.followUp.after(Object.assign(new Effects(), { intake: true }));
    } finally {
      for (const { sources } of requests) for (const { token } of sources) holdings.tokensInFlight.delete(token);
    }
  }
}
