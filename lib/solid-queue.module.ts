import {
  ConfigurableModuleBuilder,
  type ConfigurableModuleAsyncOptions,
  type DynamicModule,
  Global,
  Module,
} from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { z } from 'zod';
import type { SolidQueueOptions } from './config/options.js';
import { resolveSettings } from './config/resolve-settings.js';
import { SolidQueueHealthIndicator } from './health/solid-queue.health.js';
import type { JobOptions } from './jobs/job-options.js';
import { queueNameSchema, validate } from './jobs/validation.js';
import { ConnectionLifecycle } from './module/connection-lifecycle.js';
import { coreProviders, SETTINGS } from './module/providers.js';
import { WorkersLifecycleModule } from './module/workers-lifecycle.module.js';
import { getQueueToken } from './processors/decorators.js';
import { JobPreparer } from './queue/job-preparer.js';
import { SolidQueue } from './solid-queue.service.js';

export interface RegisterQueueOptions {
  name: string;
  defaultJobOptions?: JobOptions;
}

/** For `useClass` and `useExisting`. */
export interface SolidQueueOptionsFactory {
  createSolidQueueOptions(): SolidQueueOptions | Promise<SolidQueueOptions>;
}

export type SolidQueueAsyncOptions = ConfigurableModuleAsyncOptions<SolidQueueOptions, 'createSolidQueueOptions'>;

const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } = new ConfigurableModuleBuilder<SolidQueueOptions>({
  moduleName: 'SolidQueue',
})
  .setFactoryMethodName('createSolidQueueOptions')
  .build();

const providers = [
  {
    provide: SETTINGS,
    inject: [MODULE_OPTIONS_TOKEN, ModulesContainer],
    useFactory: (options: unknown, modules: ModulesContainer) => {
      if ([...modules.values()].filter(({ providers }) => providers.has(SETTINGS)).length > 1) {
        throw new Error(
          'SolidQueueModule.forRoot is imported twice. Import it once, and use registerQueue in feature modules.',
        );
      }
      return resolveSettings(options);
    },
  },
  ...coreProviders,
  SolidQueue,
  SolidQueueHealthIndicator,
];

@Global()
@Module({ imports: [WorkersLifecycleModule], providers: [...providers, ConnectionLifecycle], exports: providers })
class SolidQueueCoreModule extends ConfigurableModuleClass {}

const registerQueueSchema = z.strictObject({ name: queueNameSchema, defaultJobOptions: z.unknown().optional() });

@Module({})
export class SolidQueueModule {
  /** Sets the queue up for the whole app. */
  static forRoot(options: SolidQueueOptions = {}): DynamicModule {
    return { module: SolidQueueModule, imports: [SolidQueueCoreModule.register(options)] };
  }

  static forRootAsync(options: SolidQueueAsyncOptions): DynamicModule {
    return { module: SolidQueueModule, imports: [SolidQueueCoreModule.registerAsync(options)] };
  }

  /** Makes queues injectable with `@InjectQueue`. A processor does not need it. */
  static registerQueue(...queues: RegisterQueueOptions[]): DynamicModule {
    const queueProviders = queues.map((queue) => ({
      provide: getQueueToken(validate(registerQueueSchema, queue, 'options of registerQueue').name),
      inject: [SolidQueue, JobPreparer].map((token) => ({ token, optional: true })),
      useFactory: (solidQueue?: SolidQueue, preparer?: JobPreparer) => {
        if (!solidQueue || !preparer)
          throw new Error(`Queue "${queue.name}" is registered, but SolidQueueModule.forRoot() is not imported.`);
        if (queue.defaultJobOptions !== undefined) preparer.setQueueDefaults(queue.name, queue.defaultJobOptions);
        return solidQueue.queue(queue.name);
      },
    }));
    return { module: SolidQueueModule, providers: queueProviders, exports: queueProviders };
  }
}
