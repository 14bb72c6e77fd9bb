import type { WakeUpCapability } from '../wake-up/wake-up-adapter.js';
import type { WorkerStats } from './worker.js';

/** What a process tells the others about itself in each heartbeat. */
export interface ProcessStatus {
  /** Null until its wake-up path is selected. */
  wakeUp: WakeUpCapability | null;
  /** The first twenty, each with at most twenty of its queues. */
  workers: (WorkerStats & { intervals: number[] })[];
  workerCount: number;
  /** When each worker's `intervals` were sampled, in milliseconds since 1970. */
  sampledAt: number[];
}

/** These keep a heartbeat small however many queues there are. */
const MAX_LISTED = 20;
const MAX_SAMPLES = 60;

/** Builds each heartbeat's status, and remembers the workers' recent polling intervals for it. */
export class StatusReport {
  private samples: { at: number; intervals: number[] }[] = [];

  next(wakeUp: WakeUpCapability | undefined, all: WorkerStats[]): ProcessStatus {
    const listed = all.slice(0, MAX_LISTED);
    this.samples = [
      ...this.samples,
      { at: Date.now(), intervals: listed.map(({ polling }) => polling.currentInterval) },
    ].slice(-MAX_SAMPLES);
    return {
      wakeUp: wakeUp ?? null,
      workers: listed.map((worker, index) => ({
        ...worker,
        queues: worker.queues.slice(0, MAX_LISTED),
        intervals: this.samples.map(({ intervals }) => intervals[index]!),
      })),
      workerCount: all.length,
      sampledAt: this.samples.map(({ at }) => at),
    };
  }
}
