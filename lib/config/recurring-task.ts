import { z } from 'zod';
import { type JobOptions, jobOptionsSchema } from '../jobs/job-options.js';
import { encodeJson } from '../jobs/json.js';
import { nameSchema, queueNameSchema } from '../jobs/validation.js';
import { canonicalTimeZone, parseSchedule, ScheduleError, TIME_ZONE_RULE } from './schedule.js';

/** The highest `maxPayloadBytes`. */
export const MAX_PAYLOAD_LIMIT = 256 * 1024 * 1024;

/** A job that is added at each tick of a schedule. */
export interface RecurringTask {
  /** Cron, with optional seconds first, or a phrase such as `'every day at 9am'`. Either may end in a time zone. */
  schedule: string;
  /** An IANA name. Default: `'UTC'`, whatever the host's zone. */
  timeZone?: string;
  queue: string;
  name: string;
  data?: unknown;
  options?: Omit<JobOptions, 'runAt'>;
  /** After ticks were missed, `'once'` (the default) adds one job, for the latest, and `'none'` waits for the next. */
  catchUp?: 'once' | 'none';
}

/** A task in the options or a file. Without `queue`, it takes the queue of the handler of `name`. */
export type DeclaredTask = Omit<RecurringTask, 'queue'> & { queue?: string };

/** The queue's own limit on size applies when the task is stored. */
function checkData(data: unknown, context: z.RefinementCtx): void {
  try {
    encodeJson(data, 'data', MAX_PAYLOAD_LIMIT);
  } catch (error) {
    context.addIssue({ code: 'custom', message: `JSON: ${(error as Error).message}` });
  }
}

export const taskFields = {
  schedule: z.string("a schedule such as '*/15 * * * *' or 'every day at 9am'"),
  timeZone: z.string(TIME_ZONE_RULE).refine(canonicalTimeZone, { error: TIME_ZONE_RULE, abort: true }).optional(),
  queue: queueNameSchema,
  name: nameSchema,
  data: z.unknown().superRefine(checkData).optional(),
  options: jobOptionsSchema
    .refine(({ runAt }) => !runAt, { path: ['runAt'], error: 'no runAt, as the schedule decides the time' })
    .optional(),
  catchUp: z.enum(['once', 'none']).optional(),
};

/** Refuses a schedule that cannot be read, so that it stops the boot instead of never firing. */
export function checkSchedule(task: { schedule: string; timeZone?: string }, context: z.RefinementCtx): void {
  try {
    parseSchedule(task.schedule, task.timeZone);
  } catch (error) {
    if (!(error instanceof ScheduleError)) throw error;
    context.addIssue({ code: 'custom', path: ['schedule'], message: error.message });
  }
}

export const recurringTaskSchema: z.ZodType<RecurringTask> = z.strictObject(taskFields).superRefine(checkSchedule);

export const declaredTaskSchema: z.ZodType<DeclaredTask> = z
  .strictObject({ ...taskFields, queue: queueNameSchema.optional() })
  .superRefine(checkSchedule);
