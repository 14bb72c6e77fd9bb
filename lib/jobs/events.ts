import { EventEmitter } from 'node:events';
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
      new Promise((resolve) => resolve(listener(...event))).catch((error: unknown) => {
        log.error('listener.failed', `A "${name}" listener threw ${describeThrown(error)}`);
      });
    }
  }

  /** @internal */
  publishError(error: unknown): void {
    this.publish('error', error instanceof Error ? error : new Error(describeError(error)));
  }
}

/** Names what users' code threw and where. The message stays out of logs, because it may quote job data. */
export function describeThrown(thrown: unknown): string {
  const { name, message, stack } = toJobError(thrown);
  const frames = stack?.includes(message) ? stack.slice(stack.indexOf(message) + message.length) : '';
  const place = /^ {4}(at .+:\d+:\d+\)?)$/m.exec(frames)?.[1];
  return place ? `${name} ${place}` : name;
}
