import type { Type } from '@nestjs/common';
import { INTERCEPTORS_METADATA } from '@nestjs/common/constants.js';
import {
  ApplicationConfig,
  type ContextId,
  ContextIdFactory,
  type DiscoveryService,
  ExternalContextCreator,
  ModuleRef,
  type ModulesContainer,
  NestContainer,
} from '@nestjs/core';
import { isObservable, lastValueFrom } from 'rxjs';
import type { JobEvent } from '../jobs/events.js';
import type { Job } from '../jobs/job.js';

export type Provider = ReturnType<DiscoveryService['getProviders']>[number];

type Method = (argument: unknown) => unknown;
type Instance = Record<string, Method>;

/** Calls processors' methods the way Nest would: in the job's own request scope, and through their interceptors. */
export class ProcessorInvoker {
  private readonly contexts = new WeakMap<Job, ContextId>();
  private readonly creator: ExternalContextCreator;

  constructor(modules: ModulesContainer) {
    // The same modules with an empty configuration, which leaves out the app's global HTTP enhancers.
    const container = new NestContainer(new ApplicationConfig());
    for (const [key, module] of modules) container.getModules().set(key, module);
    this.creator = ExternalContextCreator.fromContainer(container);
  }

  handler(provider: Provider, type: Type, method: string): (job: Job) => unknown {
    const intercepted = [type, (type.prototype as Instance)[method]].some(
      (target) => target && Reflect.hasMetadata(INTERCEPTORS_METADATA, target),
    );
    const bind = (instance: Instance, context?: ContextId): Method => {
      if (!intercepted) return (job) => Promise.resolve(instance[method]!(job)).then(runIfObservable);
      // No filters: one that returned a value would turn a failure into a success.
      const enhancers = { interceptors: true, guards: false, filters: false };
      return this.creator.create(
        instance,
        instance[method]!,
        method,
        undefined,
        undefined,
        context,
        context && provider.id,
        enhancers,
        'job',
      );
    };
    if (isSingleton(provider)) return bind(provider.instance as Instance);
    return async (job) => bind(await this.resolve(provider, job), this.contexts.get(job))(job);
  }

  listener(provider: Provider, method: string): (event: JobEvent) => unknown {
    if (isSingleton(provider)) return (event) => (provider.instance as Instance)[method]!(event);
    return async (event) => (await this.resolve(provider, event.job))[method]!(event);
  }

  private resolve(provider: Provider, job: Job): Promise<Instance> {
    const moduleRef = provider.host!.getProviderByKey<ModuleRef>(ModuleRef).instance;
    let context = this.contexts.get(job);
    if (!context) {
      this.contexts.set(job, (context = ContextIdFactory.create()));
      moduleRef.registerRequestByContextId(job, context);
    }
    return moduleRef.resolve(provider.token, context, { strict: true });
  }
}

/** An Observable does its work only when subscribed to, which Nest does for every other kind of handler. */
function runIfObservable(result: unknown): unknown {
  return isObservable(result) ? lastValueFrom(result, { defaultValue: undefined }) : result;
}

function isSingleton(provider: Provider): boolean {
  return provider.isDependencyTreeStatic() && !provider.isTransient;
}
