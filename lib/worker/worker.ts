import type { PollingSettings } from '../config/settings.js';
import type { SolidQueueEvents } from '../jobs/events.js';
import { Bell } from '../support/bell.js';
import { Outage } from '../support/outage.js';
import { AdaptiveScheduler, type PollingFigures } from './adaptive-scheduler.js';
import type { Claimer } from './claimer.js';
import type { JobRunner } from './job-runner.js';
import type { Handler } from './run.js';
import { ScanPosition } from './scan-position.js';
import { MAX_WAITING_BYTES, Slots } from './slots.js';

/** The handlers of one queue. */
export interface QueueHandlers {
  queue: string;
  named: ReadonlyMap<string, Handler>;
  /** Handles every other name. */
  fallback: Handler | undefined;
}

export interface WorkerPlan {
  /** Most urgent first. */
  queues: QueueHandlers[];
  concurrency: number;
  polling: PollingSettings;
  /** How many children of `solid-queue work` run it. Default: 1. */
  processes?: number;
}

export interface WorkerStats {
  queues: string[];
  concurrency: number;
  running: number;
  /** Handlers on its queues that are still running although their signals have aborted. */
  overdue: number;
  polling: PollingFigures;
}

interface WorkerServices {
  claimer: Claimer;
  runner: JobRunner;
  events: SolidQueueEvents;
  crossesProcesses: () => boolean;
}

/** How soon to look again for a due job that another process is just making ready. */
const MIN_DUE_WAIT_MS = 5;

export const handledNames = ({ named, fallback }: QueueHandlers): string[] | null =>
  fallback ? null : [...named.keys()];

/** Claims jobs while it has room for them, and sleeps when there are none. */
export class Worker {
  readonly queues: string[];
  readonly scheduler: AdaptiveScheduler;
  /** When the poll under way began. */
  pollingSince: number | undefined;
  private readonly sources: { queue: string; names: string[] | null }[];
  private readonly slots: Slots;
  private readonly position = new ScanPosition();
  readonly outage = new Outage('Claiming jobs');
  private readonly bell = new Bell();
  private readonly awaitingPoll: (() => void)[] = [];
  private loops?: Promise<unknown>;
  private stopping = false;

  constructor(
    plan: WorkerPlan,
    private readonly services: WorkerServices,
  ) {
    this.queues = plan.queues.map(({ queue }) => queue);
    this.sources = plan.queues.map((handlers) => ({ queue: handlers.queue, names: handledNames(handlers) }));
    const label = this.queues.slice(0, 5).join(',') + (this.queues.length > 5 ? ',…' : '');
    this.scheduler = new AdaptiveScheduler(label, plan.polling, services.crossesProcesses);
    const byQueue = new Map(plan.queues.map((handlers) => [handlers.queue, handlers]));
    this.slots = new Slots(
      plan.concurrency,
      services.runner,
      ({ claimed: { queue, name } }) => byQueue.get(queue)!.named.get(name) ?? byQueue.get(queue)!.fallback!,
      () => this.position.rewind(),
    );
  }

  start(): void {
    this.scheduler.logStart();
    this.loops = Promise.all([this.claimJobs(), this.slots.startJobs()]);
  }

  /** A signal during a poll is kept, and ends the sleep that follows it. */
  readonly wake = (): void => this.bell.ring();

  /** Resolves after a poll that began later than this call, at the head of each queue, and succeeded. */
  pollNow(): Promise<void> {
    this.wake();
    return new Promise((resolve) => this.awaitingPoll.push(resolve));
  }

  /** Stops claiming, and gives back the jobs that have not started. */
  async stop(): Promise<void> {
    this.stopping = true;
    this.slots.close();
    this.wake();
    await this.loops;
  }

  stats(): Omit<WorkerStats, 'overdue'> {
    return {
      queues: this.queues,
      concurrency: this.slots.concurrency,
      running: this.slots.running,
      polling: this.scheduler.figures(),
    };
  }

  private async claimJobs(): Promise<void> {
    while (!this.stopping) {
      const room = this.slots.room();
      if (room === 0) {
        await this.slots.roomBell.wait();
        continue;
      }
      const longestSleep = await this.poll(room);
      if (longestSleep === 0 || this.stopping) continue;
      const { wait, earliest } = this.scheduler.nextWait();
      await this.services.claimer.sleepTogether(
        this.bell.wait(this.outage.ongoing ? longestSleep : Math.min(wait, longestSleep)),
        this.wake,
        earliest,
      );
    }
  }

  /** Claims once, and returns the longest that the worker may now sleep. */
  private async poll(limit: number): Promise<number> {
    this.pollingSince = performance.now();
    this.bell.clear();
    const { giveBacks } = this.slots;
    const awaiting = this.awaitingPoll.length;
    if (awaiting > 0) this.position.rewind();
    const positions = this.position.next(this.pollingSince);
    const sources = this.sources.map((source) => ({ ...source, after: positions.get(source.queue) ?? null }));
    try {
      const { runs, dueIn, durationMs } = await this.services.claimer.claim({
        limit,
        maxBytes: MAX_WAITING_BYTES,
        sources,
      });
      this.outage.succeeded();
      // The database may count up to three bytes for each character counted here.
      const full =
        runs.length === limit || runs.reduce((size, run) => size + run.claimed.size, 0) * 3 >= MAX_WAITING_BYTES;
      const headDueIn = this.position.record(runs, full, durationMs, performance.now());
      this.scheduler.record({ jobs: runs.length, durationMs });
      this.slots.offer(runs, giveBacks);
      for (const resolve of this.awaitingPoll.splice(0, awaiting)) resolve();
      return full ? 0 : Math.min(headDueIn, dueIn === null ? Infinity : dueIn > 0 ? dueIn : MIN_DUE_WAIT_MS);
    } catch (error) {
      if (this.stopping) return 0;
      this.services.events.publishError(error);
      return this.outage.failed(error);
    } finally {
      this.pollingSince = undefined;
    }
  }
}
