import type { Type } from '@nestjs/common';
import { DiscoveryService, MetadataScanner, type ModulesContainer } from '@nestjs/core';
import type { RecurringTask } from '../config/recurring-task.js';
import { InvalidPayloadError, UnrecoverableError } from '../jobs/errors.js';
import type { JobEvent, JobEventName } from '../jobs/events.js';
import type { SolidQueueHooks } from '../jobs/hooks.js';
import { applySchema, type JobDefinition } from '../jobs/job-definition.js';
import type { Handler } from '../worker/run.js';
import type { QueueHandlers } from '../worker/worker.js';
import {
  hasHandlerMethods,
  type MethodMetadata,
  methodMetadataOf,
  processorMetadataOf,
  type ProcessorMetadata,
} from './decorators.js';
import { ProcessorInvoker, type Provider } from './processor-invoker.js';

export interface HandledQueue extends QueueHandlers {
  named: Map<string, Handler>;
  /** The highest that its processors ask for. */
  concurrency: number;
}

/** What the app's processors declare. Making one checks them, and throws on a mistake with the classes named. */
export class Processors {
  readonly queues = new Map<string, HandledQueue>();
  readonly listeners: { event: JobEventName; queue: string; listener: (event: JobEvent) => unknown }[] = [];
  readonly tasks: Record<string, RecurringTask> = {};
  readonly definitions: JobDefinition[] = [];
  private readonly owners = new Map<string, string>();
  private readonly invoker: ProcessorInvoker;

  constructor(
    modules: ModulesContainer,
    private readonly hooks: SolidQueueHooks,
  ) {
    this.invoker = new ProcessorInvoker(modules);
    const seen = new Set<unknown>();
    for (const provider of new DiscoveryService(modules).getProviders()) {
      // A factory's or a value's class is known only from what it gave.
      const type = (
        provider.metatype && !provider.inject ? provider.metatype : Object(provider.instance).constructor
      ) as Type | undefined;
      const metadata = typeof type === 'function' && !provider.isAlias ? processorMetadataOf(type) : undefined;
      if (!metadata && typeof type === 'function' && !provider.isAlias && hasHandlerMethods(type)) {
        throw new Error(`${type.name} has @Process or @OnJobEvent methods, but no @Processor(queue) on the class.`);
      }
      if (!metadata || seen.has(provider.instance ?? provider)) continue;
      seen.add(provider.instance ?? provider);
      this.addProcessor(provider, type!, metadata);
    }
  }

  private addProcessor(provider: Provider, type: Type, { queue, concurrency = 1 }: ProcessorMetadata): void {
    const handled = this.queues.get(queue) ?? {
      queue,
      named: new Map<string, Handler>(),
      fallback: undefined,
      concurrency,
    };
    this.queues.set(queue, handled);
    handled.concurrency = Math.max(handled.concurrency, concurrency);
    const handlersBefore = this.owners.size;

    const prototype = type.prototype as Record<string, unknown>;
    for (const method of new MetadataScanner().getAllMethodNames(prototype)) {
      const metadata = methodMetadataOf(prototype, method);
      if (metadata) this.addMethod(handled, provider, type, method, metadata);
    }
    const hasProcess = typeof (prototype.process ?? Object(provider.instance).process) === 'function';
    if (hasProcess && !methodMetadataOf(prototype, 'process')?.handles.length) {
      this.own(`every other job name on queue "${queue}"`, `${type.name}.process`);
      handled.fallback = this.wrap(this.invoker.handler(provider, type, 'process'));
    }
    if (this.owners.size === handlersBefore) {
      throw new Error(
        `${type.name} is a @Processor with no handler. Give it a process(job) method, or a method with @Process(name).`,
      );
    }
  }

  private addMethod(
    { queue, named }: HandledQueue,
    provider: Provider,
    type: Type,
    method: string,
    metadata: MethodMetadata,
  ): void {
    const where = `${type.name}.${method}`;
    const names = metadata.handles.map((job) => {
      const [name, definition] = typeof job === 'string' ? [job] : [job.name, job];
      if (definition && definition.queue !== queue) {
        throw new Error(
          `${where} handles job "${name}", which is defined for queue "${definition.queue}", but its processor's queue is "${queue}".`,
        );
      }
      this.own(`job "${name}" on queue "${queue}"`, where);
      if (definition) this.definitions.push(definition);
      named.set(name, this.wrap(this.invoker.handler(provider, type, method), definition));
      return name;
    });
    for (const event of metadata.listensTo)
      this.listeners.push({ event, queue, listener: this.invoker.listener(provider, method) });
    for (const { key = `${queue}.${names[0]}`, ...task } of metadata.schedules) {
      if (names.length !== 1)
        throw new Error(`${where} has @Recurring, so it needs exactly one @Process(name) to say which job to add.`);
      this.own(`the recurring task "${key}" (set \`key\` to tell them apart)`, where);
      this.tasks[key] = { ...task, queue, name: names[0]! };
    }
  }

  private own(what: string, where: string): void {
    const owner = this.owners.get(what);
    if (owner)
      throw new Error(`Both ${owner} and ${where} handle ${what}. Keep one, and provide its class in one module only.`);
    this.owners.set(what, where);
  }

  /** Puts the definition's schema, and the `aroundJob` hook, in front of a handler. */
  private wrap(handler: Handler, { schema }: Partial<JobDefinition> = {}): Handler {
    const checked: Handler = !schema
      ? handler
      : async (job) => {
          job.data = await applySchema(schema, job.name, job.data).catch((error: unknown) => {
            // The data will be the same next time.
            throw error instanceof InvalidPayloadError ? new UnrecoverableError(error.message) : error;
          });
          return handler(job);
        };
    const { hooks } = this;
    return hooks.aroundJob ? (job) => hooks.aroundJob!(job, async () => checked(job)) : checked;
  }
}
