import { hostname } from 'node:os';
import type { Settings } from '../config/settings.js';
import { Chore, type Duty } from '../maintenance/chore.js';
import { Heartbeat } from '../maintenance/heartbeat.js';
import type { Recovery } from '../maintenance/recovery.js';
import { retentionDuties } from '../maintenance/retention.js';
import { rateWindowDuty, sweepDuties } from '../maintenance/sweeps.js';
import type { FollowUp } from '../queue/follow-up.js';
import { deregisterProcess, type Vitals } from '../storage/process-store.js';
import { groupBy } from '../support/collections.js';
import { finishesWithin } from '../support/deadline.js';
import { log } from '../support/log.js';
import type { WakeUpSelector } from '../wake-up/wake-up-selector.js';
import { ClaimAudit, CLAIMS_TOPIC } from './claim-audit.js';
import { Claimer } from './claimer.js';
import { Holdings } from './holdings.js';
import { JobRunner } from './job-runner.js';
import { JobWrites, type JobWritesServices } from './job-writes.js';
import { putBack } from './outcomes.js';
import { type ProcessStatus, StatusReport } from './process-status.js';
import { Settler } from './settler.js';
import { Throughput } from './throughput.js';
import { handledNames, Worker, type WorkerPlan, type WorkerStats } from './worker.js';

export interface ProcessServices extends JobWritesServices {
  settings: Settings;
  wakeUp: WakeUpSelector;
  followUp: FollowUp;
  recovery: Recovery;
}

/** Each statement has a deadline, so a loop that has been in one step for this long is stuck. */
const STALLED_AFTER_MS = 120_000;
/** After the shutdown timeout: the time to put jobs back and sign off. */
const SIGN_OFF_MS = 1500;

/** Everything that runs between one start and one stop: the workers, their heartbeat and the chores. */
export class WorkerProcess {
  private readonly holdings = new Holdings();
  private readonly workers: Worker[];
  private readonly workersByQueue: Map<string, { worker: Worker }[]>;
  private readonly choresByTopic: Map<string, Chore>;
  private readonly runner: JobRunner;
  private readonly settler: Settler;
  private readonly throughput: Throughput;
  private readonly heartbeat: Heartbeat;
  private readonly report = new StatusReport();
  private unsubscribe?: () => void;

  /** `duties` are run beside the built-in ones, each also when its topic is signalled. */
  constructor(
    private readonly services: ProcessServices,
    plans: readonly WorkerPlan[],
    duties: ReadonlyMap<string, Duty>,
    declares: string | null,
  ) {
    const { settings, database, moves, followUp, events, wakeUp, recovery } = services;
    const { holdings } = this;
    this.settler = new Settler(database, moves, followUp, events);
    this.throughput = new Throughput(database, holdings.processId);
    const writes = new JobWrites(services, holdings, settings.maxPayloadBytes);
    const runner = new JobRunner(
      { ...services, holdings, writes, settler: this.settler, throughput: this.throughput },
      settings.maxPayloadBytes,
    );
    this.runner = runner;

    const claimer = new Claimer(database, holdings, followUp);
    const crossesProcesses = (): boolean => wakeUp.crossesProcesses();
    this.workers = plans.map((plan) => new Worker(plan, { claimer, runner, events, crossesProcesses }));
    this.workersByQueue = groupBy(
      this.workers.flatMap((worker) => worker.queues.map((queue) => ({ queue, worker }))),
      ({ queue }) => queue,
    );

    const audit = new ClaimAudit(database, holdings, runner, recovery, followUp);
    const handles = [...new Set(plans.flatMap((plan) => plan.queues))].map((handlers) => ({
      queue: handlers.queue,
      names: handledNames(handlers),
    }));
    this.heartbeat = new Heartbeat(database, events, settings, {
      identity: { id: holdings.processId, hostname: hostname(), pid: process.pid, declares, handles },
      vitals: () => this.vitals(),
      registered: () => this.workers.forEach((worker) => worker.wake()),
      audit: () => {
        // The charts can do without one write.
        this.throughput.flush().catch(() => undefined);
        return audit.begin();
      },
    });

    const choreOf = (duty: Duty): Chore => new Chore(duty, database, events, 2 * settings.heartbeatInterval);
    const rateWindows = choreOf(rateWindowDuty(database, followUp));
    followUp.onRateCharged = (freesInMs) => rateWindows.wake(freesInMs);
    this.choresByTopic = new Map([...duties].map(([topic, duty]) => [topic, choreOf(duty)]));
    const upkeep = [
      recovery.dutyOf(holdings.processId, () => this.heartbeat.canJudgeOthers()),
      ...sweepDuties(followUp),
      ...retentionDuties(settings.retention, database, moves, followUp),
    ];
    this.heartbeat.chores.push(rateWindows, ...this.choresByTopic.values(), ...upkeep.map(choreOf));
  }

  async start(): Promise<void> {
    const { wakeUp } = this.services;
    if (this.workers.length > 0) {
      wakeUp.reportWaits(() =>
        this.workers.reduce((longest, { scheduler }) => Math.max(longest, scheduler.currentWait), 0),
      );
      this.unsubscribe = wakeUp.subscribe((topics) => this.wake(topics));
    }
    await this.heartbeat.start();
    for (const worker of this.workers) worker.start();
  }

  /** Without topics, signals may have been missed, or the wake-up path has changed. */
  wake(topics?: readonly string[]): void {
    for (const topic of topics ?? [...this.workersByQueue.keys(), ...this.choresByTopic.keys()]) {
      this.workersByQueue.get(topic)?.forEach(({ worker }) => worker.wake());
      this.choresByTopic.get(topic)?.wake();
    }
    if (!topics || (topics.includes(CLAIMS_TOPIC) && this.holdings.runs.length > 0)) this.heartbeat.beatNow();
  }

  /** Lets running jobs finish until the shutdown timeout, then aborts them and puts them back. */
  async stop(): Promise<void> {
    const { settings } = this.services;
    this.runner.draining = true;
    const choresStopped = Promise.all(this.heartbeat.chores.map((chore) => chore.stop()));
    const drained = Promise.all(this.workers.map((worker) => worker.stop()))
      .then(() => this.runner.idle())
      .then(() => this.services.events.listenersDone());
    if (!(await finishesWithin(drained, settings.shutdownTimeout))) this.interruptAll();
    if (!(await finishesWithin(this.signOff(drained, choresStopped), SIGN_OFF_MS))) {
      log.warn(
        'shutdown.incomplete',
        'The database did not answer in time. Any jobs left here run again after aliveThreshold.',
      );
    }
    void this.heartbeat.stop();
    this.settler.abandon();
    this.unsubscribe?.();
    for (const worker of this.workers) worker.scheduler.logStop();
  }

  /** Waits for the jobs held here, does what `prepare` says, and tells whether any job has been claimed since. */
  async findsMore(prepare: () => Promise<void>): Promise<boolean> {
    const claimed = (): number => this.workers.reduce((sum, { scheduler }) => sum + scheduler.figures().jobs, 0);
    await this.runner.idle();
    const before = claimed();
    await prepare();
    await Promise.all(this.workers.map((worker) => worker.pollNow()));
    return claimed() > before || this.holdings.runs.length > 0;
  }

  stats(): WorkerStats[] {
    const overdue = groupBy(
      this.holdings.runs.filter((run) => run.overruled),
      (run) => run.claimed.queue,
    );
    return this.workers.map((worker) => ({
      ...worker.stats(),
      overdue: worker.queues.reduce((count, queue) => count + (overdue.get(queue)?.length ?? 0), 0),
    }));
  }

  /** Why jobs cannot be claimed or settled, if they cannot. */
  failure(): string | undefined {
    return [this.settler, ...this.workers].find(({ outage }) => outage.lasting)?.outage.lasting;
  }

  /** Whether one of the loops has stopped making progress. */
  isStalled(): boolean {
    const steps = [this.heartbeat.beatingSince, ...this.workers.map((worker) => worker.pollingSince)];
    return steps.some((since) => since !== undefined && performance.now() - since > STALLED_AFTER_MS);
  }

  private interruptAll(): void {
    const running = this.holdings.runs.filter((run) => !run.concluded);
    if (running.length > 0)
      log.warn('shutdown.timeout', `${running.length} jobs outlasted shutdownTimeout, and are aborted and put back.`);
    for (const run of running) this.runner.interrupt(run, new Error('The process is shutting down.'), putBack());
  }

  private async signOff(drained: Promise<unknown>, choresStopped: Promise<unknown>): Promise<void> {
    await Promise.all(this.holdings.runs.map((run) => run.concluded));
    // A handler that heeds its signal frees its keys now; one that does not, once this process is gone.
    await finishesWithin(drained, SIGN_OFF_MS / 3);
    await Promise.all([choresStopped, this.heartbeat.stop(), this.throughput.flush()]);
    await deregisterProcess(this.services.database, this.holdings.processId);
  }

  private vitals(): Vitals<ProcessStatus> {
    const { settings, wakeUp } = this.services;
    const listening = this.unsubscribe ? (wakeUp.listening() ?? null) : null;
    return {
      aliveThreshold: settings.aliveThreshold,
      listening,
      status: this.report.next(wakeUp.current(), this.stats()),
    };
  }
}
