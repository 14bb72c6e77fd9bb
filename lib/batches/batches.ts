import { z } from 'zod';
import { isJobDefinition, type JobDefinition } from '../jobs/job-definition.js';
import type { JobOptions, TransactionOptions } from '../jobs/job-options.js';
import { parseId } from '../jobs/job-record.js';
import { nameSchema, queueNameSchema, validate } from '../jobs/validation.js';
import type { Enqueuer } from '../queue/enqueuer.js';
import { type BatchRecord, type Callbacks, readBatches, writeBatch } from '../storage/batch-store.js';
import type { Database } from '../storage/database.js';
import { laneFor } from '../storage/dialect.js';
import type { NewJob } from '../storage/stored-job.js';
import { Batch } from './batch.js';

export interface BatchCallback {
  queue: string;
  /** A definition brings its schema and options along. */
  name: string | JobDefinition;
  data?: unknown;
  options?: Omit<JobOptions, 'unique'>;
}

export interface BatchOptions extends TransactionOptions {
  /** Enqueued if every member completed. */
  onSuccess?: BatchCallback;
  /** Enqueued if any member failed, or was cancelled or removed. */
  onFailure?: BatchCallback;
  onFinish?: BatchCallback;
}

const callbackSchema = z
  .strictObject({
    queue: queueNameSchema,
    name: z.union([nameSchema, z.custom(isJobDefinition)], 'a job name or a definition'),
    data: z.unknown().optional(),
    options: z
      .looseObject({ unique: z.undefined('no `unique`: a callback is added exactly once anyway').optional() })
      .optional(),
  })
  .optional();
const batchOptionsSchema = z.strictObject({
  onSuccess: callbackSchema,
  onFailure: callbackSchema,
  onFinish: callbackSchema,
  manager: z.unknown().optional(),
});

export class Batches {
  constructor(
    private readonly database: Database,
    private readonly enqueuer: Enqueuer,
  ) {}

  async create(options: BatchOptions, fill: (batch: Batch) => unknown): Promise<{ id: string }> {
    if (typeof fill !== 'function')
      throw new TypeError('batch() takes options, then a function that adds the members.');
    validate(batchOptionsSchema, options, 'batch options');
    const { manager } = options;
    const reserveIds = (count: number): Promise<number[]> =>
      this.enqueuer.transact(manager, (session) => session.dialect.nextIds(session, count));
    const id = (await reserveIds(1))[0]!;

    const callbacks: Callbacks = {};
    for (const when of ['onSuccess', 'onFailure', 'onFinish'] as const) {
      const callback = options[when];
      if (callback)
        callbacks[when] = await this.enqueuer.prepare(callback.queue, callback.name, callback.data, callback.options, {
          callbackOf: id,
          unique: undefined,
        });
    }
    // No transaction of ours stays open while users' code runs.
    const batch = new Batch(String(id), this.enqueuer, reserveIds);
    await fill(batch);
    await batch.seal();
    const store = async (members: readonly NewJob[]): Promise<void> => {
      await this.enqueuer.transact(
        manager,
        (session, effects) => writeBatch(session, id, members, callbacks, effects),
        laneFor(members),
      );
    };
    await (this.enqueuer.telemetry?.observe(batch.members, store) ?? store(batch.members));
    return { id: batch.id };
  }

  async get(id: string): Promise<BatchRecord | null> {
    return (await readBatches(this.database.reader('call'), { ids: [parseId(id)], limit: 1 }))[0] ?? null;
  }
}
