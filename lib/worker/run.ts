import type { ClaimedJob } from '../storage/stored-job.js';
import type { ObservedAttempt } from '../telemetry/attempt-telemetry.js';
import type { RunningJob } from './running-job.js';

/** Runs a job, and gives its result. */
export type Handler = (job: RunningJob) => unknown;

/** What this process knows of one claimed job, from the claim until its handler has returned and it is settled. */
export class Run {
  /** The claim that holds it. `job.complete` moves it to one of its own. */
  token: string;
  /** Set once the handler is called. */
  job: RunningJob | undefined = undefined;
  /** Set once its fate is decided, by the handler or over its head; resolves when that has been recorded. */
  concluded: Promise<void> | undefined = undefined;
  /** Writes for this job that its outcome must not overtake. */
  writes: Promise<unknown> | undefined = undefined;
  /** Set once `job.complete` is called, and `written` once the handler's transaction holds the completion. */
  completion: { result: unknown; written: boolean } | undefined = undefined;
  /** Set once the handler is called, where there is an OpenTelemetry SDK. */
  observed: ObservedAttempt | undefined = undefined;
  snoozedFor: number | undefined = undefined;
  /** Whether the database may keep a slot for it beyond its outcome. */
  lingers = false;
  /** Its index among the process's holdings. */
  place = -1;
  private controller: AbortController | undefined = undefined;

  /** `waitedMs` is how long it was ready before the claim. */
  constructor(
    readonly claimed: ClaimedJob,
    readonly claimedAt: number,
    readonly waitedMs: number,
  ) {
    this.token = claimed.token;
  }

  /** Made on first use: a controller costs more than a small job does. */
  get signal(): AbortSignal {
    return (this.controller ??= new AbortController()).signal;
  }

  /** Whether its handler was started and then told to stop. */
  get overruled(): boolean {
    return this.job !== undefined && this.controller?.signal.aborted === true;
  }

  abort(reason: Error): void {
    (this.controller ??= new AbortController()).abort(reason);
  }
}
