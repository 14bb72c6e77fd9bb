import { ClaimLostError, JobCancelledError, JobTimeoutError } from '../jobs/errors.js';
import { describeThrown, type SolidQueueEvents } from '../jobs/events.js';
import { lingeringKeys } from '../jobs/job-policy.js';
import { decodeJson } from '../jobs/json.js';
import type { FollowUp } from '../queue/follow-up.js';
import type { Database } from '../storage/database.js';
import { locateJobs } from '../storage/job-store.js';
import { isRegisteredSince } from '../storage/process-store.js';
import { freeLingeringSlot } from '../storage/slot-store.js';
import { Bell, MAX_TIMER_MS } from '../support/bell.js';
import { log } from '../support/log.js';
import { AttemptTelemetry } from '../telemetry/attempt-telemetry.js';
import type { Holdings } from './holdings.js';
import type { JobWrites } from './job-writes.js';
import { describeJob, encodeResult, putBack, type Verdict, verdictOnFailure } from './outcomes.js';
import type { Handler, Run } from './run.js';
import { RunningJob } from './running-job.js';
import type { Settler } from './settler.js';
import { needsClearance, StartGate } from './start-gate.js';
import type { Throughput } from './throughput.js';

export interface RunObserver {
  /** The handler has really returned, so its slot is free. */
  returned(run: Run, handlerMs: number): void;
  settled(run: Run): void;
}

interface RunnerServices {
  database: Database;
  followUp: FollowUp;
  events: SolidQueueEvents;
  holdings: Holdings;
  settler: Settler;
  writes: JobWrites;
  throughput: Throughput;
}

/** Takes one claimed job through its handler to a settled outcome. */
export class JobRunner {
  /** From here on, a failure is put down to the shutdown. */
  draining = false;
  private readonly gate: StartGate;
  private readonly emptied = new Bell();
  private readonly telemetry = AttemptTelemetry.find();

  constructor(
    private readonly services: RunnerServices,
    private readonly maxResultBytes: number,
  ) {
    this.gate = new StartGate(services.database);
  }

  /** Never rejects. */
  async run(run: Run, handler: Handler, observer: RunObserver, startedAt: number): Promise<void> {
    const deferral = needsClearance(run.claimed) ? await this.gate.clear(run) : undefined;
    let verdict: Verdict = { outcome: deferral ?? { type: 'unstarted' } };
    if (!deferral && !run.concluded) {
      const timer = this.startTimeout(run);
      try {
        const job = this.begin(run, startedAt);
        const result = await (run.observed ? run.observed.call(handler, job) : handler(job));
        verdict = { outcome: { type: 'completed', result: encodeResult(run, result, this.maxResultBytes) }, result };
      } catch (error) {
        verdict = this.draining ? putBack() : verdictOnFailure(run, error);
        if (this.draining && !run.concluded && run.snoozedFor === undefined)
          log.warn(
            'job.put_back',
            `${describeJob(run)} threw ${describeThrown(error)} during shutdown, and is put back.`,
          );
        if (run.completion?.written)
          log.warn(
            'job.threw_after_complete',
            `${describeJob(run)} threw ${describeThrown(error)} after job.complete. It stays completed if that transaction committed.`,
          );
      }
      clearTimeout(timer);
      if (run.snoozedFor !== undefined) verdict = putBack(run.snoozedFor);
    }
    observer.returned(run, performance.now() - startedAt);
    await (run.concluded ??= this.conclude(run, verdict, false));
    if (run.lingers) await this.freeSlot(run);
    this.forget(run);
    observer.settled(run);
  }

  async giveBack(run: Run): Promise<void> {
    await (run.concluded ??= this.conclude(run, { outcome: { type: 'unstarted' } }, false));
    if (run.lingers) await this.freeSlot(run);
    this.forget(run);
  }

  /** Decides a job over its handler's head. The handler's own outcome, whenever it comes, is dropped. */
  interrupt(run: Run, reason: Error, verdict: Verdict): void {
    run.concluded ??= this.conclude(run, verdict, true);
    run.abort(reason);
  }

  /** Stops a job that its claim no longer holds. */
  lose(run: Run): void {
    if (!run.concluded) run.observed?.end(run.completion?.written ? 'completed' : 'lost');
    run.concluded ??= this.explainLoss(run);
  }

  /** Resolves when every handler has returned and every outcome is recorded. */
  async idle(): Promise<void> {
    while (this.services.holdings.runs.length > 0) await this.emptied.wait();
  }

  private begin(run: Run, startedAt: number): RunningJob {
    const { writes, throughput, events } = this.services;
    const job = (run.job = new RunningJob(run, writes));
    job.data = decodeJson(run.claimed.data);
    if (run.claimed.policy.rate) writes.chargeRate(run);
    const waitedMs = run.waitedMs + startedAt - run.claimedAt;
    throughput.started(job.queue, waitedMs);
    run.observed = this.telemetry?.begin(run.claimed, waitedMs);
    events.publish('started', { job });
    return job;
  }

  private startTimeout(run: Run): NodeJS.Timeout | undefined {
    const { timeout } = run.claimed.policy;
    if (timeout === undefined || timeout > MAX_TIMER_MS) return undefined;
    return setTimeout(() => {
      const error = new JobTimeoutError(timeout);
      this.interrupt(run, error, this.draining ? putBack() : verdictOnFailure(run, error));
    }, timeout);
  }

  private async conclude(run: Run, verdict: Verdict, lingers: boolean): Promise<void> {
    run.observed?.end(verdict.outcome.type, verdict.error);
    if (run.writes) await run.writes;
    run.lingers ||= lingers;
    const { claimed, token, completion } = run;
    const settlement = await this.services.settler.settle({
      job: claimed,
      from: 'running',
      token,
      outcome: verdict.outcome,
      lingers,
      contested: completion !== undefined,
    });
    if (settlement === 'settled') this.announce(run, verdict);
    else if (settlement !== 'abandoned') await this.explainLoss(run, settlement === 'unsure' ? verdict : undefined);
  }

  private announce(run: Run, { outcome, result, error }: Verdict): void {
    const { events, throughput } = this.services;
    const job = run.job!;
    if (outcome.type === 'completed') {
      throughput.ended(job.queue, 'completed');
      events.publish('completed', { job, result });
    } else if (outcome.type === 'failed' || outcome.type === 'retrying') {
      const failure = `${describeJob(run)} failed attempt ${job.attempt} of ${job.maxAttempts} with ${describeThrown(error)}`;
      if (outcome.type === 'failed') log.error('job.failed', `${failure}. getJob and the dashboard have the message.`);
      else log.warn('job.retrying', `${failure}, and runs again in ${outcome.delay} ms.`);
      throughput.ended(job.queue, 'failed');
      events.publish(outcome.type, { job, error: error as Error });
    }
  }

  /** Finds out what took the job out of its claim: `job.complete`, an `unanswered` settlement, a cancel or a recovery. */
  private async explainLoss(run: Run, unanswered?: Verdict): Promise<void> {
    run.lingers = true;
    const { id, readyAt } = run.claimed;
    const reader = this.services.database.reader('worker');
    const [state, unrecovered] = await Promise.all([
      locateJobs(reader, [id]).then(([job]) => job?.state ?? 'gone'),
      // Recovery deletes a process's row before it takes any of its jobs.
      isRegisteredSince(reader, this.services.holdings.processId, readyAt + run.waitedMs),
    ]).catch(() => ['unknown', false] as const);
    if (unrecovered && run.completion?.written && (state === 'completed' || state === 'gone')) {
      return this.announce(run, { outcome: { type: 'completed', result: null }, result: run.completion.result });
    }
    if (unrecovered && unanswered && state !== 'cancelled') return this.announce(run, unanswered);
    const cancelled = state === 'cancelled' || unrecovered;
    run.abort(cancelled ? new JobCancelledError(String(id)) : new ClaimLostError(String(id)));
    if (cancelled || !run.job) return;
    log.warn(
      'job.claim_lost',
      `${describeJob(run)} was handed to another worker, so this run's outcome is dropped. This process was silent for longer ` +
        'than aliveThreshold: most likely a handler blocked the event loop, or the process was suspended or cut off from the database.',
    );
  }

  private async freeSlot({ claimed, token }: Run): Promise<void> {
    if (lingeringKeys(claimed.policy).length === 0) return;
    // If this fails, the next heartbeat finds a slot that no run accounts for, and frees it.
    const effects = await freeLingeringSlot(this.services.database, token, claimed.id).catch(() => undefined);
    if (effects) this.services.followUp.after(effects);
  }

  private forget(run: Run): void {
    const { holdings } = this.services;
    holdings.remove(run);
    this.gate.leave(run);
    if (holdings.runs.length === 0) this.emptied.ring();
  }
}
