import { EventEmitter } from 'node:events';
import { types } from 'node:util';
import { describeError, log } from '../support/log.js';
import { toJobError } from './errors.js';
import type { Job } from './job.js';

export const JOB_EVENTS = ['started', 'progress', 'completed', 'retrying', 'failed'] as const;
export type JobEventName = (typeof JOB_EVENTS)[number];

export interface JobEvent<T = unknown> {
  job: Job<T>;
  result?: unknown;
  error?: Error;
  progress?: unknown;
}

export type SolidQueueEventMap = Record<JobEventName, [event: JobEvent]> & {
  'workers.started': [];
  'workers.stopping': [];
  'workers.stopped': [];
  /** Something failed in one of the queue's own loops, which goes on by itself. */
  error: [error: Error];
};

/** This process's events. A listener that throws or rejects is logged and changes nothing. */
export class SolidQueueEvents extends EventEmitter<SolidQueueEventMap> {
  private readonly listening = new Set<Promise<unknown>>();

  constructor() {
    super();
    // Each `@OnJobEvent` method is a listener.
    this.setMaxListeners(0);
  }

  /** @internal */
  publish<Name extends keyof SolidQueueEventMap>(name: Name, ...event: SolidQueueEventMap[Name]): void {
    const emitter = this as EventEmitter;
    if (emitter.listenerCount(name) === 0) return;
    for (const listener of emitter.rawListeners(name)) {
      const heard: Promise<unknown> = new Promise((resolve) => resolve(listener(...event)))
        .catch((error: unknown) => log.error('listener.failed', `A "${name}" listener threw ${describeThrown(error)}`))
        .then(() => this.listening.delete(heard));
      this.listening.add(heard);
    }
  }

  /** @internal Resolves when the listeners called so far have finished. */
  async listenersDone(): Promise<void> {
    await Promise.all(this.listening);
  }

  /** @internal */
  publishError(error: unknown): void {
    this.publish('error', error instanceof Error ? error : new Error(describeError(error)));
  }
}

/** Names what users' code threw and where. Its own fields stay out of logs, because they may quote job data. */
export function describeThrown(thrown: unknown): string {
  const { name, message, stack } = toJobError(thrown);
  // The name of a plain object, such as an API's error body, is data.
  const kind = types.isNativeError(thrown)
    ? name === 'Error'
      ? (thrown.constructor?.name ?? name)
      : name
    : `a thrown ${typeof thrown}`;
  const frames = stack?.includes(message) ? stack.slice(stack.indexOf(message) + message.length) : '';
  const place = /^ {4}(at .+:\d+:\d+\)?)$/m.exec(frames)?.[1];
  return place ? `${kind} ${place}` : kind;
}
