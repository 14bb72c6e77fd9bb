import { setTimeout as sleep } from 'node:timers/promises';
import type { SolidQueueEvents } from '../jobs/events.js';
import type { FollowUp } from '../queue/follow-up.js';
import type { Database } from '../storage/database.js';
import type { Lane } from '../storage/dialect.js';
import { isPlainCompletion, type MoveStore } from '../storage/move-store.js';
import type { Move, Outcome } from '../storage/move.js';
import { Coalescer, type Pending } from '../support/coalescer.js';
import { describeError, log } from '../support/log.js';
import { Outage } from '../support/outage.js';

/**
 * `unsure`: the claim no longer holds the job, perhaps because an earlier try committed without an answer.
 * `abandoned`: the process stopped before the database answered, and recovery will run the job again.
 */
type Settlement = 'settled' | 'lost' | 'unsure' | 'abandoned';

type Call = Pending<Move, Settlement>;

const BUSY_RETRY_MS = 25;

function weigh({ outcome }: Move): number {
  return 1000 + ('error' in outcome ? 4000 : outcome.type === 'completed' ? (outcome.result?.length ?? 0) : 0);
}

/** Records outcomes in batches, with no timer, and goes on trying through an outage. */
export class Settler {
  private readonly coalescer = new Coalescer<Move, Settlement>((calls) => this.settleTogether(calls), {
    max: 4_000_000,
    weigh,
  });
  readonly outage = new Outage('Settling jobs');
  private readonly giveUp = new AbortController();

  constructor(
    private readonly database: Database,
    private readonly moves: MoveStore,
    private readonly followUp: FollowUp,
    private readonly events: SolidQueueEvents,
  ) {}

  settle(move: Move): Promise<Settlement> {
    return this.coalescer.submit(move);
  }

  abandon(): void {
    this.giveUp.abort();
  }

  private async settleTogether(calls: Call[]): Promise<void> {
    await this.store(calls.filter(({ item }) => isPlainCompletion(item)));
    await this.store(calls.filter(({ item }) => !isPlainCompletion(item)));
  }

  private async store(calls: Call[], lane: Lane = 'worker'): Promise<void> {
    if (calls.length === 0) return;
    for (let tries = 0; !this.giveUp.signal.aborted; tries++) {
      try {
        const { refused, effects } = await this.moves.move(
          lane,
          calls.map(({ item }) => item),
        );
        this.outage.succeeded();
        this.followUp.after(effects);
        for (const call of calls) {
          const refusal = refused.size > 0 ? refused.get(call.item) : undefined;
          if (refusal === 'busy') void this.storeWhenFree(call);
          else call.resolve(!refusal ? 'settled' : tries === 0 ? 'lost' : 'unsure');
        }
        return;
      } catch (error) {
        if (this.database.isDataError(error) && (await this.storeApart(calls, error))) return;
        if (this.giveUp.signal.aborted) break;
        this.events.publishError(error);
        await sleep(this.outage.failed(error), undefined, { signal: this.giveUp.signal }).catch(() => undefined);
      }
    }
    for (const call of calls) call.resolve('abandoned');
  }

  /** A user's transaction has the job's claim or unique key locked. It waits apart, and holds up no other outcome. */
  private async storeWhenFree(call: Call): Promise<void> {
    await sleep(BUSY_RETRY_MS);
    if (call.item.job.policy.unique) await this.store([call], 'unique');
    else call.resolve(await this.settle(call.item));
  }

  /** Finds the outcome whose text the database refuses, and records it without that text. */
  private async storeApart(calls: Call[], error: unknown): Promise<boolean> {
    if (calls.length > 1) {
      await this.store(calls.slice(0, calls.length >> 1));
      await this.store(calls.slice(calls.length >> 1));
      return true;
    }
    const move = calls[0]!.item;
    log.warn(
      'job.text_dropped',
      `The database refused the result or error of job ${move.job.id}: ${describeError(error)}`,
    );
    move.outcome = withoutText(move.outcome);
    return false;
  }
}

function withoutText(outcome: Outcome): Outcome {
  if (outcome.type === 'completed') return { ...outcome, result: null };
  return 'error' in outcome
    ? { ...outcome, error: { name: 'Error', message: "The database refused this error's text.", stack: null } }
    : outcome;
}
