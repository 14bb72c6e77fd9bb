import type { DataSource, DataSourceOptions } from 'typeorm';
import { z } from 'zod';
import { durationSchema, readDuration } from '../jobs/duration.js';
import type { SolidQueueHooks } from '../jobs/hooks.js';
import { jobOptionsSchema } from '../jobs/job-options.js';
import { nameSchema, queueNameSchema } from '../jobs/validation.js';
import type { WakeUpAdapter } from '../wake-up/wake-up-adapter.js';
import { declaredTaskSchema, MAX_PAYLOAD_LIMIT } from './recurring-task.js';

const hasMethods = (value: unknown, ...names: string[]): boolean =>
  names.every((name) => typeof Object(value)[name] === 'function');

/** A timer's period, from 1 ms to `longest`. */
function period(longest: string): z.ZodType<number> {
  return z
    .unknown()
    .superRefine((value, context) => {
      const ms = readDuration(value);
      if (ms === undefined || (ms >= 1 && ms <= readDuration(longest)!)) return;
      const inSeconds = typeof value === 'number' && ms > 0 && ms < 1;
      const hint = inSeconds ? ` (a number is milliseconds: did you mean '${Math.ceil(ms * 1000)}ms'?)` : '';
      context.addIssue({ code: 'custom', message: `a duration from 1ms to ${longest}${hint}` });
    })
    .pipe(durationSchema);
}

const BACKOFF_RULE = 'a number above 1, at most 5';
const SPEEDUP_RULE = 'a number of at least 0.1, below 1';
const wholeNumber = (min: number, max: number): z.ZodInt =>
  z.int(`a whole number from ${min} to ${max}`).min(min).max(max);

export const adaptiveFields = {
  minInterval: period('5m'),
  maxInterval: period('5m'),
  backoffFactor: z.number(BACKOFF_RULE).gt(1).max(5),
  speedupFactor: z.number(SPEEDUP_RULE).min(0.1).lt(1),
  windowSize: wholeNumber(3, 1000),
};

const pollingFields = {
  pollingInterval: period('1d'),
  adaptivePolling: z.union([z.boolean(), z.strictObject(adaptiveFields).partial()]),
};

const queuePattern = z.custom<string>(
  (value) =>
    value === '*' || (typeof value === 'string' && queueNameSchema.safeParse(value.replace(/\*$/, '')).success),
  "a queue's name (1 to 200 characters, no leading ':'), '*' or 'prefix*'",
);

export const workerFields = {
  queues: z.union([queuePattern.transform((name) => [name]), z.array(queuePattern).min(1).max(10_000)]),
  concurrency: wholeNumber(1, 100_000),
  processes: wholeNumber(1, 1000),
  ...pollingFields,
};

const workerSchema = z.strictObject(workerFields).partial();

const retentionPeriod = z.union([durationSchema, z.literal(['forever', Infinity]).transform(() => Infinity)]);
export const retentionFields = { completed: retentionPeriod, failed: retentionPeriod, cancelled: retentionPeriod };

const hook = z.custom((value) => typeof value === 'function', 'a function').optional();
const plainHooks = z.strictObject({ onEnqueue: hook, aroundJob: hook });
// A provider that serves as the hooks has members of its own, and its methods need their `this`.
const hooksProvider = z.custom<SolidQueueHooks>(
  (value) =>
    (hasMethods(value, 'onEnqueue') || hasMethods(value, 'aroundJob')) && Object(value).constructor?.name !== 'Object',
  'an object with onEnqueue or aroundJob',
);

/** An empty URL is what an unset variable becomes in many deployments, so it counts as none. */
const url = (pattern: RegExp, rule: string): z.ZodType<string | undefined> =>
  z
    .string(rule)
    .trim()
    .refine((text) => text === '' || pattern.test(text), rule)
    .transform((text) => text || undefined);

const filePath = z.string("a file's path").min(1);
const ADAPTER_NAMES = ['automatic', 'in_process', 'postgresql', 'redis'] as const;

export const optionFields = {
  dataSource: z.custom<string | DataSource | DataSourceOptions>(
    (value) =>
      typeof value === 'string'
        ? value !== '' && !value.includes('://')
        : hasMethods(value, 'createQueryRunner') || typeof Object(value).type === 'string',
    "a TypeORM DataSource, a data source's name, or DataSourceOptions such as { type: 'postgres', url }",
  ),
  schema: z
    .string("up to 63 lower-case letters, digits and '_', starting with neither a digit nor 'pg_'")
    .regex(/^(?!pg_)[a-z_][a-z\d_]{0,62}$/),
  migrate: z.boolean(),
  wakeUpAdapter: z.custom<(typeof ADAPTER_NAMES)[number] | WakeUpAdapter>(
    (value) => ADAPTER_NAMES.some((name) => name === value) || hasMethods(value, 'signal', 'subscribe'),
    `${ADAPTER_NAMES.map((name) => `'${name}'`).join(', ')}, or an object with signal() and subscribe()`,
  ),
  redisUrl: url(/^(rediss?:\/\/|\/)./, "a redis:// or rediss:// URL, or a socket's path"),
  listenUrl: url(/^postgres(ql)?:\/\/./, 'a postgres:// or postgresql:// URL'),
  ...pollingFields,
  workers: z.union([z.literal(false), z.array(workerSchema).min(1, 'a list of at least one worker').max(1000)]),
  autoStart: z.boolean(),
  configFile: filePath,
  recurring: z.union([z.record(nameSchema, declaredTaskSchema), filePath, z.literal(false)]),
  defaultJobOptions: jobOptionsSchema,
  hooks: z.union([hooksProvider, plainHooks as z.ZodType<SolidQueueHooks>]),
  heartbeatInterval: period('1d'),
  aliveThreshold: period('7d'),
  shutdownTimeout: durationSchema,
  retention: z.strictObject(retentionFields).partial(),
  maxPayloadBytes: wholeNumber(1, MAX_PAYLOAD_LIMIT),
};

export const optionsSchema = z.strictObject(optionFields).partial();

/** The options as given, with durations in milliseconds. */
export type CheckedOptions = z.output<typeof optionsSchema>;
export type CheckedWorker = z.output<typeof workerSchema>;
