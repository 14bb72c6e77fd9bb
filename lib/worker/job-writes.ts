import type { EntityManager } from 'typeorm';
import { ClaimLostError } from '../jobs/errors.js';
import type { SolidQueueEvents } from '../jobs/events.js';
import { encodeJson } from '../jobs/json.js';
import { InvalidOptionsError } from '../jobs/validation.js';
import type { Enqueuer } from '../queue/enqueuer.js';
import type { UserTransactions } from '../queue/user-transactions.js';
import { Fence } from '../storage/claim-store.js';
import type { Database } from '../storage/database.js';
import { storeProgress } from '../storage/details-store.js';
import type { MoveStore } from '../storage/move-store.js';
import { Effects } from '../storage/placement.js';
import { chargeRates } from '../storage/slot-store.js';
import { FOR_UPDATE } from '../storage/sql.js';
import { Coalescer, type Pending } from '../support/coalescer.js';
import { describeError, log } from '../support/log.js';
import type { Holdings } from './holdings.js';
import { encodeResult } from './outcomes.js';
import type { Run } from './run.js';
import type { JobControl } from './running-job.js';

const MAX_PROGRESS_BYTES = 65_536;

export interface JobWritesServices {
  database: Database;
  moves: MoveStore;
  enqueuer: Enqueuer;
  transactions: UserTransactions;
  events: SolidQueueEvents;
}

/** What is written for a job while its handler runs. */
export class JobWrites implements JobControl {
  private readonly progress = new Coalescer<[id: number, text: string], void>(async (calls) => {
    await this.services.database
      .transaction('worker', (session) => storeProgress(session, new Map(calls.map(({ item }) => item))))
      // Progress is not worth failing a job for.
      .catch((error: unknown) => log.warn('job.progress_dropped', describeError(error)));
    for (const call of calls) call.resolve();
  });

  private readonly charges = new Coalescer<Run, void>(async (calls) => {
    const effects = new Effects();
    await this.services.database
      .session('worker', (session) =>
        chargeRates(
          session,
          calls.map(({ item }) => item.claimed),
          effects,
        ),
      )
      // Settling the job charges its rate if this did not.
      .catch(() => undefined);
    this.services.enqueuer.followUp.after(effects);
    for (const call of calls) call.resolve();
  });

  private readonly splits = new Coalescer<Run, void>((calls) => this.splitClaims(calls));

  constructor(
    private readonly services: JobWritesServices,
    private readonly holdings: Holdings,
    private readonly maxResultBytes: number,
  ) {}

  chargeRate(run: Run): void {
    void this.track(run, this.charges.submit(run));
  }

  async updateProgress(run: Run, value: unknown): Promise<void> {
    const text = encodeJson(value, 'progress', MAX_PROGRESS_BYTES);
    if (run.concluded || run.completion) return;
    const stored = this.progress.submit([run.claimed.id, text]);
    void this.track(run, stored);
    this.services.events.publish('progress', { job: run.job!, progress: value });
    // With one writer, a handler that waited inside its own transaction would wait for itself.
    if (!this.services.database.current!.dialect.singleWriter) await stored;
  }

  async complete(run: Run, manager: EntityManager, result: unknown): Promise<void> {
    const { enqueuer, transactions, moves } = this.services;
    if (!manager || !(await transactions.runnerOf(manager))) {
      throw new InvalidOptionsError(
        'job.complete needs the `manager` of an open transaction, as `dataSource.transaction` gives it.',
      );
    }
    const outcome = { type: 'completed', result: encodeResult(run, result, this.maxResultBytes) } as const;
    await enqueuer.transact(manager, async (session, effects) => {
      const isolation = await session.dialect.snapshotIsolation(session);
      if (isolation)
        throw new InvalidOptionsError(`job.complete needs a READ COMMITTED transaction, but this one is ${isolation}.`);
      if (run.concluded) throw new ClaimLostError(String(run.claimed.id));
      const completion = (run.completion = { result, written: run.completion?.written ?? false });
      run.lingers = true;
      // The handler's transaction is about to lock the claim, which must not hold up the claim's other jobs.
      if (!session.dialect.singleWriter)
        await this.track(
          run,
          Promise.resolve(run.writes).then(() => this.splits.submit(run)),
        );
      const refusal = await moves.completeWithin(
        session,
        { job: run.claimed, from: 'running', token: run.token, outcome, lingers: true },
        effects,
      );
      if (refusal) throw new ClaimLostError(String(run.claimed.id));
      completion.written = true;
    });
  }

  private track(run: Run, write: Promise<void>): Promise<void> {
    run.writes = Promise.allSettled([run.writes, write]).then(() => undefined);
    return write;
  }

  private async splitClaims(all: Pending<Run, void>[]): Promise<void> {
    const calls = all.filter(({ item }) => item.token === item.claimed.token);
    const tokens = calls.map(() => this.holdings.newToken());
    try {
      const refusals = await this.services.database.transaction('worker', async (session) => {
        const fence = await Fence.lock(
          session,
          calls.map(({ item }) => item),
          FOR_UPDATE,
        );
        const refused = calls.map(({ item }, index) => fence.split(item.token, item.claimed.id, tokens[index]!));
        await fence.save();
        return refused;
      });
      calls.forEach((call, index) => {
        if (refusals[index]) call.reject(new ClaimLostError(String(call.item.claimed.id)));
        else call.item.token = tokens[index]!;
      });
      for (const call of all) call.resolve();
    } finally {
      for (const token of tokens) this.holdings.tokensInFlight.delete(token);
    }
  }
}
