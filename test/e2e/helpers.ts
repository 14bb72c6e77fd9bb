import { Processor, type Job, type JobState, type SolidQueue } from 'nestjs-solid-queue';
import { bootApp, type BootOptions } from '../support/app.js';
import { createDatabase, gate, onCleanup, until, type DatabaseKind } from '../support/index.js';

export type Handler = (job: Job<any>) => unknown;

export function processorOf(queue: string, handler: Handler, concurrency?: number) {
  @Processor(queue, { concurrency })
  class TestProcessor {
    process(job: Job) {
      return handler(job);
    }
  }
  return TestProcessor;
}

interface QueueBoot extends BootOptions {
  handler?: Handler;
  concurrency?: number;
}

/** An app with the queue "mail", which `handler` works if there is one. Its database is new unless one is given. */
export async function bootQueue(kind: DatabaseKind, { handler, concurrency, ...boot }: QueueBoot = {}) {
  const database = boot.database ?? (await createDatabase(kind));
  const app = await bootApp({
    ...boot,
    database,
    options: { pollingInterval: '25ms', shutdownTimeout: '2s', ...boot.options },
    providers: [...(boot.providers ?? []), ...(handler ? [processorOf('mail', handler, concurrency)] : [])],
  });
  return Object.assign(app, { database, queue: app.solidQueue.queue('mail') });
}

/** Waits for a job to be in a state, and gives its record. */
export function reaches(solidQueue: SolidQueue, id: string, state: JobState) {
  return until(async () => {
    const job = await solidQueue.getJob(id);
    if (job?.state !== state) throw new Error(`Job ${id} is ${job?.state ?? 'gone'}, not ${state}.`);
    return job;
  });
}

/** Waits until each worker has had fresh chances to claim, after which "it did not run" means something. */
export async function afterMorePolls(solidQueue: SolidQueue) {
  const polls = async () => (await solidQueue.stats()).workers.map((worker) => worker.polling.polls);
  const before = await polls();
  await until(async () => (await polls()).every((count, index) => count >= before[index]! + 3));
}

/** A handler that waits until it is released, and ignores its signal. */
export function heldHandler() {
  const { opened, open } = gate<unknown>();
  const jobs: Job<any>[] = [];
  return {
    jobs,
    release: (result?: unknown) => open(result),
    handler(job: Job) {
      jobs.push(job);
      onCleanup(() => open(undefined));
      return opened;
    },
  };
}

export function untilAborted({ signal }: Job) {
  return new Promise((_resolve, reject) => {
    signal.throwIfAborted();
    signal.addEventListener('abort', () => reject(signal.reason));
  });
}

export function fail(message = 'boom'): never {
  throw new Error(message);
}

/** The message of a rejection that must happen. */
export function refusal(promise: Promise<unknown>): Promise<string> {
  return promise.then(
    () => fail('Expected a rejection.'),
    (error: Error) => error.message,
  );
}

export const noJobs = { scheduled: 0, blocked: 0, ready: 0, running: 0, completed: 0, failed: 0, cancelled: 0 };
