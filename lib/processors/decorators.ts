import { Inject } from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import { z } from 'zod';
import type { RecurringTask } from '../config/recurring-task.js';
import { JOB_EVENTS, type JobEventName } from '../jobs/events.js';
import { isJobDefinition, type JobDefinition } from '../jobs/job-definition.js';
import { checkName, checkQueueName, validate } from '../jobs/validation.js';

/** `@Inject(JOB_REF)` gives a request-scoped provider the job that it was made for. */
export const JOB_REF = REQUEST;

export const getQueueToken = (name: string): string => `SolidQueue_${name}`;

/** Injects a queue that `SolidQueueModule.registerQueue` has registered. */
export const InjectQueue = (name: string): ReturnType<typeof Inject> => Inject(getQueueToken(checkQueueName(name)));

export interface ProcessorOptions {
  /** How many of the queue's jobs one process runs at once. Default: 1. */
  concurrency?: number;
}

export interface RecurringOptions extends Pick<RecurringTask, 'timeZone' | 'data' | 'options' | 'catchUp'> {
  /** Names the task. Default: `queue.name`. */
  key?: string;
}

export interface ProcessorMetadata extends ProcessorOptions {
  queue: string;
}

/** What the decorators on one method declare. */
export interface MethodMetadata {
  handles: (string | JobDefinition)[];
  listensTo: JobEventName[];
  schedules: (RecurringOptions & { schedule: string })[];
}

const PROCESSOR = 'solid-queue:processor';
const METHOD = 'solid-queue:method';
const HAS_METHODS = 'solid-queue:has-methods';

const processorOptionsSchema = z.strictObject({ concurrency: z.int().min(1).max(10_000).optional() });

/** Makes a provider handle a queue's jobs: by its `@Process` methods, and every other name by its `process` method. */
export function Processor(queue: string, options: ProcessorOptions = {}): ClassDecorator {
  return (target) => {
    const metadata: ProcessorMetadata = {
      queue: checkQueueName(queue, `queue of @Processor on ${target.name}`),
      ...validate(processorOptionsSchema, options, `options of @Processor on ${target.name}`),
    };
    Reflect.defineMetadata(PROCESSOR, metadata, target);
  };
}

export function Process(job: string | JobDefinition): MethodDecorator {
  return declare('handles', (where) =>
    isJobDefinition(job) ? job : checkName(job, `job name of @Process on ${where}`),
  );
}

/** Calls a processor's method with this process's events for that processor's queue. */
export function OnJobEvent(event: JobEventName): MethodDecorator {
  return declare('listensTo', (where) => validate(z.enum(JOB_EVENTS), event, `event of @OnJobEvent on ${where}`));
}

/** Beside `@Process`, adds that job on a schedule. */
export function Recurring(schedule: string, options: RecurringOptions = {}): MethodDecorator {
  return declare('schedules', () => ({ ...options, schedule }));
}

// Kept by the method's name rather than on its function, which another decorator may replace.
function declare<Kind extends keyof MethodMetadata>(
  kind: Kind,
  value: (where: string) => MethodMetadata[Kind][number],
): MethodDecorator {
  return (prototype, method) => {
    Reflect.defineMetadata(HAS_METHODS, true, prototype.constructor);
    const own = (Reflect.getOwnMetadata(METHOD, prototype, method) as MethodMetadata | undefined) ?? {
      handles: [],
      listensTo: [],
      schedules: [],
    };
    Reflect.defineMetadata(
      METHOD,
      { ...own, [kind]: [...own[kind], value(`${prototype.constructor.name}.${String(method)}`)] },
      prototype,
      method,
    );
  };
}

export const processorMetadataOf = (type: object): ProcessorMetadata | undefined =>
  Reflect.getMetadata(PROCESSOR, type) as ProcessorMetadata | undefined;

export const hasHandlerMethods = (type: object): boolean => Reflect.hasMetadata(HAS_METHODS, type);

export const methodMetadataOf = (prototype: object, method: string): MethodMetadata | undefined =>
  Reflect.getMetadata(METHOD, prototype, method) as MethodMetadata | undefined;
