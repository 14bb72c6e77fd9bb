import type { Recovery } from '../maintenance/recovery.js';
import type { FollowUp } from '../queue/follow-up.js';
import type { Database } from '../storage/database.js';
import type { Beat } from '../storage/process-store.js';
import { freeLingeringSlot } from '../storage/slot-store.js';
import { describeError, log } from '../support/log.js';
import type { Holdings } from './holdings.js';
import type { JobRunner } from './job-runner.js';

/** Signalled after a running job is cancelled or removed, so that its process looks at its claims now. */
export const CLAIMS_TOPIC = ':claims';

/** Brings what this process believes it holds in line with what a heartbeat found in the database. */
export class ClaimAudit {
  private releasing?: Promise<void>;

  constructor(
    private readonly database: Database,
    private readonly holdings: Holdings,
    private readonly runner: JobRunner,
    private readonly recovery: Recovery,
    private readonly followUp: FollowUp,
  ) {}

  /** Call before the beat: a job claimed later is rightly missing from its answer. */
  begin(): (beat: Beat) => void {
    const before = this.holdings.runs.map((run) => ({ run, token: run.token }));
    const known = new Set(before.map(({ run, token }) => `${token} ${run.claimed.id}`));
    const inFlight = new Set(this.holdings.tokensInFlight);

    return ({ claims, lingering }) => {
      const stored = new Set(claims.flatMap(({ token, ids }) => ids.map((id) => `${token} ${id}`)));
      for (const { run, token } of before) {
        // `job.complete` takes a job out of its claim too, and settling it finds out how that ended.
        if (!run.completion && !stored.has(`${token} ${run.claimed.id}`)) this.runner.lose(run);
      }

      for (const run of this.holdings.runs) known.add(`${run.token} ${run.claimed.id}`);
      const unknown = (held: Beat['claims']): Beat['claims'] =>
        held
          .filter(({ token }) => !inFlight.has(token) && !this.holdings.tokensInFlight.has(token))
          .map(({ token, ids }) => ({ token, ids: ids.filter((id) => !known.has(`${token} ${id}`)) }));
      // In the background: it may wait for a key, and the next beat must not wait with it.
      this.releasing ??= this.release(unknown(claims), unknown(lingering))
        .catch((error: unknown) =>
          log.warn(
            'database.failed',
            `Putting back stray jobs failed, and is left to the next heartbeat: ${describeError(error)}`,
          ),
        )
        .finally(() => (this.releasing = undefined));
    };
  }

  private async release(claims: Beat['claims'], slots: Beat['lingering']): Promise<void> {
    await this.recovery.releaseUnknown(claims);
    for (const { token, ids } of slots) {
      for (const id of ids) {
        const effects = await freeLingeringSlot(this.database, token, id);
        if (effects) this.followUp.after(effects);
      }
    }
  }
}
