import { hostname } from 'node:os';
import type { DynamicModule } from '@nestjs/common';
import { type NestApplicationContext, NestFactory } from '@nestjs/core';
import type { Settings } from '../config/settings.js';
import { Recovery } from '../maintenance/recovery.js';
import { SETTINGS } from '../module/providers.js';
import { Workers } from '../module/workers.js';
import { MAX_TIMER_MS } from '../support/bell.js';
import { withDeadline } from '../support/deadline.js';
import { describeError, log } from '../support/log.js';
import { importAppModule } from './app-module-file.js';
import { type Message, STOP_SIGNALS } from './supervision.js';
import type { WorkOptions } from './work.js';

/** The time for the app's own shutdown hooks, after `shutdownTimeout`. */
const HOOKS_MS = 10_000;

class WorkModule {}

/** The user's app, booted with no HTTP server. */
export class WorkerApp {
  private app!: NestApplicationContext;
  private settings!: Settings;
  private workers!: Workers;
  private onSupervisorGone = (): void => process.exit(1);

  /** The most that any worker asks for. */
  get processes(): number {
    return Math.max(1, ...this.workers.plan().workers.map(({ processes = 1 }) => processes));
  }

  /** Leaves the workers stopped. */
  async boot({ module: file, export: name, child }: WorkOptions): Promise<void> {
    if (child !== undefined) {
      process.once('disconnect', () => this.onSupervisorGone());
      if (!process.connected) this.onSupervisorGone();
    }
    const hold = (workers?: Workers): void => {
      if (!workers) throw new Error(`The module in ${file} does not import SolidQueueModule.forRoot().`);
      workers.held = true;
    };
    const root: DynamicModule = {
      module: WorkModule,
      imports: [await importAppModule(file, name)],
      providers: [{ provide: 'hold', inject: [{ token: Workers, optional: true }], useFactory: hold }],
    };
    this.app = (await NestFactory.createApplicationContext(root, { abortOnError: false })) as NestApplicationContext;
    this.settings = this.app.get(SETTINGS);
    this.workers = this.app.get(Workers);
  }

  /** Works until a signal comes or the supervisor is gone, then ends the process. */
  async run(processIndex: number): Promise<never> {
    const { workers, settings } = this;
    if (settings.workers === false)
      throw new Error('Workers are turned off, by the `workers` option, queue.yml or SOLID_QUEUE_WORKERS.');
    const plan = workers.plan();
    if (plan.workers.length === 0 && Object.keys(plan.tasks).length === 0)
      throw new Error(
        'There is nothing to run: the module has no @Processor that a worker covers, and no recurring task.',
      );

    const stopAsked = new Promise<string | undefined>((resolve) => {
      for (const signal of STOP_SIGNALS) process.on(signal, () => resolve(signal));
      this.onSupervisorGone = () => resolve(undefined);
    });
    const stopsWithinMs = Math.min(settings.shutdownTimeout + HOOKS_MS, MAX_TIMER_MS);
    process.on(
      'message',
      (message: Message | null) => message?.solidQueue === 'recover' && void this.recover(message.pid),
    );
    await tellSupervisor({ solidQueue: 'booted', stopsWithinMs });
    workers.processIndex = processIndex;
    await workers.start();

    await withDeadline(this.close(await stopAsked), stopsWithinMs, 'Shutting down');
    // Whatever the app has left open must not keep a stopped worker alive.
    process.exit(0);
  }

  close(signal?: string): Promise<void> {
    return this.app.close(signal);
  }

  private async recover(pid: number): Promise<void> {
    try {
      await this.app.get(Recovery).recoverProcess(hostname(), pid);
      await tellSupervisor({ solidQueue: 'recovered', pid });
    } catch (error) {
      log.warn(
        'database.failed',
        `Recovering process ${pid} failed, and is left to aliveThreshold: ${describeError(error)}`,
      );
    }
  }
}

/** Does nothing where there is none. */
function tellSupervisor(message: Message): Promise<unknown> {
  return new Promise((resolve) =>
    process.send ? process.send(message, undefined, undefined, resolve) : resolve(null),
  );
}
