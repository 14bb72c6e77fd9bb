import { Inject, Module, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import type { Settings } from '../config/settings.js';
import { SETTINGS } from './providers.js';
import { Workers } from './workers.js';

/** Starts the workers after the whole app has booted, and drains them before any of its providers is destroyed. */
@Module({})
export class WorkersLifecycleModule implements OnApplicationBootstrap, OnModuleDestroy {
  constructor(
    modules: ModulesContainer,
    private readonly workers: Workers,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {
    // Nest has no hook for either moment, but it boots the least distant module last and destroys it first.
    for (const module of modules.values()) if (module.metatype === WorkersLifecycleModule) module.distance = -1;
  }

  async onApplicationBootstrap(): Promise<void> {
    if (this.settings.autoStart && !this.workers.held) await this.workers.start();
  }

  onModuleDestroy(): Promise<void> {
    this.workers.closing = true;
    return this.workers.stop();
  }
}
