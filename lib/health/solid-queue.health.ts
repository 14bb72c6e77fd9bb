import { Injectable } from '@nestjs/common';
import * as terminus from '@nestjs/terminus';
import { z } from 'zod';
import { type Duration, durationSchema } from '../jobs/duration.js';
import { validate } from '../jobs/validation.js';
import { Workers } from '../module/workers.js';
import { Database } from '../storage/database.js';
import { readLateQueues } from '../storage/queue-store.js';
import { installedSchema, schemaProblem } from '../storage/schema.js';
import { listed } from '../support/collections.js';
import { withDeadline } from '../support/deadline.js';
import { describeError } from '../support/log.js';
import { WakeUpSelector } from '../wake-up/wake-up-selector.js';

export interface HealthOptions {
  /** Reports, without failing the check, a queue whose next ready job has waited for longer. */
  maxQueueLatency?: Duration;
}

const healthOptionsSchema = z.strictObject({ maxQueueLatency: durationSchema.optional() });

const ALL_SLOTS_OVERDUE = "A worker's slots are all held by handlers that have ignored their aborted signals.";
const DATABASE_DEADLINE_MS = 2000;
const STALLED = 'A worker loop has stopped making progress.';
// Terminus 11 has no such status, and leaves an indicator that reports one out of its answer.
const DEGRADED = 'HealthIndicatorStatus' in terminus ? 'degraded' : 'up';

@Injectable()
export class SolidQueueHealthIndicator {
  private databaseCheck?: Promise<void>;

  /** @internal */
  constructor(
    private readonly database: Database,
    private readonly wakeUp: WakeUpSelector,
    private readonly workers: Workers,
  ) {}

  /** For readiness. It never throws. */
  async isHealthy<Key extends string>(
    key: Key,
    options: HealthOptions = {},
  ): Promise<terminus.HealthIndicatorResult<Key>> {
    const [wakeUp, failure, backlog] = await Promise.all([
      this.wakeUp.capability(),
      this.checkDatabase().then(() => this.workers.failure(), describeError),
      withDeadline(this.findBacklog(options), DATABASE_DEADLINE_MS, 'Reading the backlog').catch(describeError),
    ]);
    const workers = this.workers.stats();
    const stuck = workers.some(({ overdue, concurrency }) => overdue >= concurrency) && ALL_SLOTS_OVERDUE;
    const down =
      this.workers.closing || this.workers.state === 'draining'
        ? 'The process is draining.'
        : this.workers.isStalled()
          ? STALLED
          : failure;
    const degraded = [this.wakeUp.degraded() && wakeUp.reason, backlog, stuck].filter(Boolean).join(' ');
    const message = down ?? degraded;
    return result(key, down ? 'down' : degraded ? DEGRADED : 'up', { ...(message && { message }), wakeUp, workers });
  }

  /** For liveness. It looks only at this process's loops, so a database outage restarts no pod. */
  async isAlive<Key extends string>(key: Key): Promise<terminus.HealthIndicatorResult<Key>> {
    return this.workers.isStalled() ? result(key, 'down', { message: STALLED }) : result(key, 'up', {});
  }

  /** Checks that overlap share one, so that probes of a silent database do not pile up in the workers' pool. */
  private checkDatabase(): Promise<void> {
    const check = (): Promise<void> =>
      this.database.session('worker', async (session) => {
        // Throwing also drops the connection, so that the next check can reach a new primary.
        if (await session.dialect.isReadOnly(session)) throw new Error('The database is read-only.');
        const problem = schemaProblem(await installedSchema(session));
        if (problem) throw new Error(problem);
      });
    return (this.databaseCheck ??= withDeadline(check(), DATABASE_DEADLINE_MS, "The database's answer").finally(
      () => (this.databaseCheck = undefined),
    ));
  }

  private async findBacklog(options: HealthOptions): Promise<string | undefined> {
    const { maxQueueLatency: limit } = validate(healthOptionsSchema, options, 'options of isHealthy');
    if (limit === undefined) return undefined;
    const late = (await readLateQueues(this.database.reader('call'), limit))
      .filter(({ paused }) => !paused)
      .map(({ queue, latency }) => `${queue} (${latency} ms)`);
    return late.length > 0 ? `Queue latency is over ${limit} ms in ${listed(late)}.` : undefined;
  }
}

function result<Key extends string>(key: Key, status: string, details: object): terminus.HealthIndicatorResult<Key> {
  return { [key]: { status, ...details } } as terminus.HealthIndicatorResult<Key>;
}
