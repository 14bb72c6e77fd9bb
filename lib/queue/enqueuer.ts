import type { EntityManager } from 'typeorm';
import type { AddResult } from '../jobs/job-record.js';
import type { Database } from '../storage/database.js';
import { type Lane, laneFor } from '../storage/dialect.js';
import { STATEMENT_WEIGHT, type Stored, storeJobs, weigh } from '../storage/enqueue-store.js';
import type { Notice } from '../storage/notifications.js';
import { Effects } from '../storage/placement.js';
import type { Session } from '../storage/session.js';
import type { NewJob } from '../storage/stored-job.js';
import { Coalescer, type Pending } from '../support/coalescer.js';
import { SendTelemetry } from '../telemetry/send-telemetry.js';
import type { WakeUpSelector } from '../wake-up/wake-up-selector.js';
import type { FollowUp } from './follow-up.js';
import type { JobPreparer } from './job-preparer.js';
import type { UserTransactions } from './user-transactions.js';

type Manager = EntityManager | null | undefined;

/** A larger bulk fills a statement by itself, and would hold up the single adds behind it. */
const MAX_SHARING_JOBS = 100;

const weighAll = (jobs: readonly NewJob[]): number => jobs.reduce((weight, job) => weight + weigh(job), 0);
const toResult = ({ id, duplicate }: Stored): AddResult => ({ id: String(id), duplicate });

/** Stores prepared jobs: in the caller's transaction if there is one, and otherwise together with other callers'. */
export class Enqueuer {
  readonly prepare: JobPreparer['prepare'];
  readonly maxPayloadBytes: number;
  readonly telemetry = SendTelemetry.find();
  private readonly lastAddOfKey = new Map<string, Promise<AddResult[]>>();
  private readonly shared = new Coalescer<readonly NewJob[], AddResult[]>((calls) => this.storeTogether(calls), {
    max: STATEMENT_WEIGHT,
    weigh: weighAll,
  });

  constructor(
    private readonly database: Database,
    private readonly wakeUp: WakeUpSelector,
    private readonly transactions: UserTransactions,
    preparer: JobPreparer,
    readonly followUp: FollowUp,
  ) {
    this.prepare = preparer.prepare.bind(preparer);
    this.maxPayloadBytes = preparer.settings.maxPayloadBytes;
  }

  /** Stores all of the jobs or none. */
  add(jobs: readonly NewJob[], manager: Manager): Promise<AddResult[]> {
    return this.telemetry?.observe(jobs, (marked) => this.route(marked, manager)) ?? this.route(jobs, manager);
  }

  /** Runs `work` in the caller's transaction, or else in one of ours, and follows up after the outermost commit. */
  async transact<T>(
    manager: Manager,
    work: (session: Session, effects: Effects) => Promise<T>,
    lane: Lane = 'call',
  ): Promise<T> {
    const run = async (session: Session): Promise<[T, Effects]> => {
      const effects = new Effects();
      return [await work(session, effects), effects];
    };
    const runner = await this.transactions.runnerOf(manager);
    const [result, effects] = await (runner ? this.database.join(runner, run) : this.database.transaction(lane, run));
    if (runner) this.transactions.afterCommit(runner, () => this.followUp.afterEnqueue(effects));
    else await this.followUp.afterEnqueue(effects);
    return result;
  }

  idle(): Promise<void> {
    return this.shared.idle();
  }

  private route(jobs: readonly NewJob[], manager: Manager): Promise<AddResult[]> {
    return this.transactions.isOutside(manager) ? this.addOutside(jobs) : this.addInside(jobs, manager);
  }

  private async addInside(jobs: readonly NewJob[], manager: Manager): Promise<AddResult[]> {
    const runner = await this.transactions.runnerOf(manager);
    if (!runner || jobs.length === 0) return this.addOutside(jobs);
    return (await this.transact(runner.manager, (session, effects) => storeJobs(session, jobs, effects))).map(toResult);
  }

  private addOutside(jobs: readonly NewJob[]): Promise<AddResult[]> {
    if (jobs.length === 0) return Promise.resolve([]);
    // A unique key may wait for another transaction, and only its own call should wait with it.
    if (jobs.length <= MAX_SHARING_JOBS && laneFor(jobs) !== 'unique') return this.shared.submit(jobs);
    const key = jobs[0]!.policy.unique?.hash;
    if (key === undefined) return this.storeAlone(jobs);
    // The adds of one key take turns, so that a key that is held ties up one connection however many wait.
    const store = (): Promise<AddResult[]> => this.storeAlone(jobs);
    const added = this.lastAddOfKey.get(key)?.then(store, store) ?? store();
    this.lastAddOfKey.set(key, added);
    return added.finally(() => this.lastAddOfKey.get(key) === added && this.lastAddOfKey.delete(key));
  }

  private async storeAlone(jobs: readonly NewJob[]): Promise<AddResult[]> {
    const { stored, inLine } = await this.store(laneFor(jobs), jobs);
    await inLine;
    return stored.map(toResult);
  }

  private async storeTogether(calls: Pending<readonly NewJob[], AddResult[]>[]): Promise<void> {
    try {
      const { stored, inLine } = await this.store(
        'enqueue',
        calls.flatMap(({ item }) => item),
      );
      let next = 0;
      const answer = (): void => calls.forEach((call) => call.resolve(call.item.map(() => toResult(stored[next++]!))));
      if (inLine) void inLine.then(answer);
      else answer();
    } catch (error) {
      // After any other error the jobs may have been stored, so they are never sent again.
      if (calls.length === 1 || !this.database.isDataError(error)) return calls.forEach((call) => call.reject(error));
      await this.storeTogether(calls.slice(0, calls.length >> 1));
      await this.storeTogether(calls.slice(calls.length >> 1));
    }
  }

  private async store(
    lane: Lane,
    jobs: readonly NewJob[],
  ): Promise<{ stored: Stored[]; inLine: Promise<unknown> | undefined }> {
    const { stored, effects, notice } = await this.database.session(lane, async (session) => {
      const effects = new Effects();
      let notice: Notice | undefined;
      const stored = await storeJobs(
        session,
        jobs,
        effects,
        () => (notice = this.wakeUp.takeNotice([...effects.queues])),
      );
      return { stored, effects, notice };
    });
    return { stored, inLine: this.followUp.afterEnqueue(effects, notice !== undefined) };
  }
}
