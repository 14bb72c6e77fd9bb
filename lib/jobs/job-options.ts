import type { EntityManager } from 'typeorm';
import { z } from 'zod';
import { type Duration, durationSchema } from './duration.js';

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- read by handlers, which know its shape
export type Metadata = Record<string, any>;

export interface BackoffOptions {
  type: 'fixed' | 'exponential';
  delay: Duration;
  /** Default: one hour, or `delay` if that is longer. */
  maxDelay?: Duration;
  /** The share of the delay, from 0 to 1, that may be added at random; `true` is 0.25. Default: none. */
  jitter?: number | boolean;
}

interface KeyOptions<Key> {
  key: Key;
  /** Shares the key among queues and job names. Without it, a key belongs to one queue and name. */
  group?: string;
}

export interface UniqueOptions<Key = string | number> extends KeyOptions<Key> {
  /** `'pending'`, the default, frees the key when the job first starts. */
  while?: 'pending' | 'unfinished';
  /** A duplicate replaces the data and restarts the delay, for at most `maxWait` in all. */
  debounce?: { delay: Duration; maxWait?: Duration };
}

export interface ConcurrencyLimitOptions<Key = string | number> extends KeyOptions<Key> {
  /** Default: 1. */
  max?: number;
  /** Runs the key's jobs in the order that they were committed. Needs `max: 1`. */
  ordered?: boolean;
  /** Whether a failed ordered job holds its key until it is retried or removed. Default: `'hold'`. */
  onFailure?: 'hold' | 'continue';
}

export interface RateLimitOptions<Key = string | number> extends KeyOptions<Key> {
  max: number;
  per: Duration;
}

export interface JobOptions<Key = string | number> {
  delay?: Duration;
  runAt?: Date;
  /** Lower runs first. Default: 0. */
  priority?: number;
  /** Counts the first run. Default: 1. */
  attempts?: number;
  /** A duration is a fixed delay. Default: exponential from 1 s, with jitter, at most 1 h. */
  backoff?: Duration | BackoffOptions;
  /** Aborts `job.signal` and fails the attempt. */
  timeout?: Duration;
  metadata?: Metadata;
  unique?: UniqueOptions<Key>;
  concurrencyLimit?: ConcurrencyLimitOptions<Key>;
  rateLimit?: RateLimitOptions<Key>;
}

export interface TransactionOptions {
  /** Writes inside this manager's transaction. Default: the ambient transaction, if any; `null` opts out of it. */
  manager?: EntityManager | null;
}

export type AddOptions = JobOptions & TransactionOptions;

const positiveDuration = durationSchema.refine((ms) => ms > 0, 'a duration above zero');
const keyText = z.string().min(1).max(1000);
const keyFields = {
  key: z.union([keyText, z.number()], 'a non-empty string of at most 1,000 characters, or a number'),
  group: keyText.optional(),
};
const slotCount = z.int().min(1).max(100_000);

const backoffObject = z.strictObject({
  type: z.enum(['fixed', 'exponential']),
  delay: durationSchema,
  maxDelay: durationSchema.optional(),
  jitter: z.union([z.boolean(), z.number().min(0).max(1)], 'true, false or a number from 0 to 1').optional(),
});

export const jobOptionsSchema = z
  .strictObject({
    delay: durationSchema.optional(),
    runAt: z.date().optional(),
    priority: z.int32().optional(),
    attempts: z.int().min(1).max(1_000_000).optional(),
    backoff: z.union([durationSchema, backoffObject]).optional(),
    timeout: positiveDuration.optional(),
    metadata: z.record(z.string(), z.unknown()).optional(),
    unique: z
      .strictObject({
        ...keyFields,
        while: z.enum(['pending', 'unfinished']).optional(),
        debounce: z.strictObject({ delay: durationSchema, maxWait: durationSchema.optional() }).optional(),
      })
      .optional(),
    concurrencyLimit: z
      .strictObject({
        ...keyFields,
        max: slotCount.optional(),
        ordered: z.boolean().optional(),
        onFailure: z.enum(['hold', 'continue']).optional(),
      })
      .refine(({ ordered, max = 1 }) => !ordered || max === 1, { path: ['max'], error: '1, which `ordered` needs' })
      .refine(({ ordered, onFailure }) => ordered || onFailure !== 'hold', {
        path: ['ordered'],
        error: "true, since only an ordered job can hold its key with `onFailure: 'hold'`",
      })
      .optional(),
    rateLimit: z.strictObject({ ...keyFields, max: slotCount, per: positiveDuration }).optional(),
  })
  .refine(({ delay, runAt }) => delay === undefined || runAt === undefined, {
    path: ['delay'],
    error: 'either `delay` or `runAt`, not both',
  });

/** Job options after validation, with durations in milliseconds. */
export type CheckedJobOptions = z.output<typeof jobOptionsSchema>;

/** Merges key by key; later layers win. `delay` and `runAt` count as one key, and `metadata` merges by its own keys. */
export function mergeJobOptions(base: CheckedJobOptions, layer: CheckedJobOptions): CheckedJobOptions {
  const merged: Record<string, unknown> = { ...base };
  if (layer.delay !== undefined || layer.runAt !== undefined) merged.delay = merged.runAt = undefined;
  for (const [key, value] of Object.entries(layer)) if (value !== undefined) merged[key] = value;
  if (base.metadata && layer.metadata) merged.metadata = { ...base.metadata, ...layer.metadata };
  return merged;
}
