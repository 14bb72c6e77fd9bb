import { type Job, Processor, type RecurringTask, type SolidQueue, type SolidQueueOptions } from 'nestjs-solid-queue';
import { bootApp } from '../support/app.js';
import { type TestDatabase, until } from '../support/index.js';

export const task = (name: string, more: Partial<RecurringTask> = {}): RecurringTask => ({
  schedule: 'every second',
  queue: 'ticks',
  name,
  ...more,
});

export const YEARLY = 'every year';

/** An app that records each job of the queue `ticks` in `runs`, which several apps may share. */
export async function bootScheduler(database: TestDatabase, options: SolidQueueOptions = {}, runs: Job[] = []) {
  @Processor('ticks', { concurrency: 10 })
  class Recorder {
    process(job: Job) {
      runs.push(job);
    }
  }
  const app = await bootApp({ database, providers: [Recorder], options });
  return Object.assign(app, { runs });
}

/** The ticks that jobs of this name ran for, oldest first. */
export function ticksOf(runs: Job[], name: string) {
  return runs
    .filter((job) => job.name === name)
    .map((job) => job.scheduledFor!.getTime())
    .sort();
}

/** Waits for a tick of `name` that is later than `time`. By then, every earlier tick of any task has been fired. */
export function tickAfter(runs: Job[], name: string, time: number = Date.now()) {
  return until(() => ticksOf(runs, name).find((tick) => tick > time));
}

export async function keysOf(solidQueue: SolidQueue) {
  return (await solidQueue.listRecurring()).map(({ key }) => key);
}

export const tableOf = (database: TestDatabase) =>
  database.kind === 'postgres' ? 'solid_queue.recurring' : 'solid_queue_recurring';

/** Makes it as if nothing had fired any task since `time`. */
export function overdueSince(database: TestDatabase, time: number) {
  return database.query(`UPDATE ${tableOf(database)} SET next_at = ${time}`);
}
