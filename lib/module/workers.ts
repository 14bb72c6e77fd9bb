import type { ModulesContainer } from '@nestjs/core';
import type { RecurringTask } from '../config/recurring-task.js';
import { Processors } from '../processors/discovery.js';
import { planTasks, planWorkers } from '../processors/worker-plans.js';
import { RECURRING_TOPIC, type RecurringTasks } from '../recurring/recurring-tasks.js';
import { Coalescer } from '../support/coalescer.js';
import { log } from '../support/log.js';
import { observeGauges } from '../telemetry/gauges.js';
import { type ProcessServices, WorkerProcess } from '../worker/worker-process.js';
import type { WorkerPlan, WorkerStats } from '../worker/worker.js';

/** Long enough for a `main.ts` to have reached `enableShutdownHooks`. */
const SHUTDOWN_HOOKS_CHECK_MS = 5000;

interface Plan {
  processors: Processors;
  workers: WorkerPlan[];
  tasks: Record<string, RecurringTask>;
}

/** Starts and stops this process's workers. */
export class Workers {
  /** Keeps `autoStart` from starting them. */
  held = false;
  /** Which child of `solid-queue work` this is. A worker runs in the first `processes` of them. */
  processIndex = 0;
  /** Set for good once the app is shutting down. */
  closing = false;
  state: 'stopped' | 'running' | 'draining' = 'stopped';
  private planned?: Plan;
  private process?: WorkerProcess;
  private hooksCheck?: NodeJS.Timeout;

  // One command at a time, and in the app's own async context rather than that of a request that called `start`.
  private readonly commands = new Coalescer<() => Promise<void>, void>(async (calls) => {
    for (const { item: command, resolve, reject } of calls) await command().then(resolve, reject);
  });

  constructor(
    private readonly services: ProcessServices,
    private readonly recurring: RecurringTasks,
    private readonly modules: ModulesContainer,
  ) {
    observeGauges(services.database, services.wakeUp, () => this.stats());
  }

  /** Finds the processors, once. Throws if they, or the options that refer to them, are wrong. */
  plan(): Plan {
    if (this.planned) return this.planned;
    const { settings, events } = this.services;
    const processors = new Processors(this.modules, settings.hooks);
    for (const { event, queue, listener } of processors.listeners)
      events.on(event, (payload) => (payload.job.queue === queue ? listener(payload) : undefined));
    return (this.planned = {
      processors,
      workers: planWorkers(settings, processors),
      tasks: planTasks(settings, processors),
    });
  }

  start(): Promise<void> {
    return this.commands.submit(async () => {
      if (this.state === 'running' || this.services.settings.workers === false) return;
      const { workers, tasks } = this.plan();
      await this.services.database.open();
      if (this.services.settings.recurring) await this.recurring.declare(tasks);
      // With nothing to run and nothing to schedule, this process only enqueues.
      if (workers.length > 0 || Object.keys(tasks).length > 0) await this.startProcess();
      this.state = 'running';
      if (workers.length > 0) this.hooksCheck = setTimeout(warnIfNoShutdownHooks, SHUTDOWN_HOOKS_CHECK_MS).unref();
      this.services.events.publish('workers.started');
    });
  }

  stop(): Promise<void> {
    return this.commands.submit(async () => {
      if (this.state === 'stopped') return;
      this.state = 'draining';
      clearTimeout(this.hooksCheck);
      this.services.events.publish('workers.stopping');
      await this.process?.stop();
      this.process = undefined;
      this.state = 'stopped';
      this.services.events.publish('workers.stopped');
    });
  }

  /** For tests: starts a worker for every processor's queue, and no schedules. The caller stops the process. */
  async startEveryProcessor(shutdownTimeout: number): Promise<WorkerProcess> {
    const settings = { ...this.services.settings, workers: 'default' as const, shutdownTimeout };
    const plans = planWorkers(settings, this.plan().processors);
    const started = new WorkerProcess({ ...this.services, settings }, plans, new Map(), null);
    await this.commands.submit(() => started.start());
    return started;
  }

  /** A process with no processors hears no signals, yet fires the schedules that it makes. */
  noteNewSchedule(): void {
    if (this.state !== 'running' || !this.services.settings.recurring) return;
    if (this.process) this.process.wake([RECURRING_TOPIC]);
    else
      void this.commands.submit(async () =>
        this.state === 'running' && !this.process ? this.startProcess() : undefined,
      );
  }

  stats(): WorkerStats[] {
    return this.process?.stats() ?? [];
  }

  failure(): string | undefined {
    return this.process?.failure();
  }

  isStalled(): boolean {
    return this.process?.isStalled() ?? false;
  }

  private startProcess(): Promise<void> {
    const duties = new Map(this.services.settings.recurring ? [[RECURRING_TOPIC, this.recurring.duty]] : []);
    const plans = this.plan().workers.filter(({ processes = 1 }) => this.processIndex < processes);
    this.process = new WorkerProcess(this.services, plans, duties, this.recurring.declaration);
    return this.process.start();
  }
}

/** With no listener, SIGTERM certainly ends the process at once. */
function warnIfNoShutdownHooks(): void {
  if (process.listenerCount('SIGTERM') > 0 || process.env.NODE_ENV === 'test') return;
  log.warn(
    'shutdown.no_hooks',
    'Nothing handles SIGTERM, so a deploy will cut running jobs short. Call app.enableShutdownHooks().',
  );
}
