import { Controller, Get } from '@nestjs/common';
import { HealthCheck, HealthCheckService } from '@nestjs/terminus';
import { Processor, SolidQueueHealthIndicator, WakeUpSelector, type Job } from 'nestjs-solid-queue';
import { bootApp, type BootOptions } from '../support/app.js';
import { until, type TestDatabase } from '../support/index.js';

type Options = NonNullable<BootOptions['options']>;

/** So slow that a job which runs during a test was not found by polling. */
export const NO_POLLING = { pollingInterval: '60s', adaptivePolling: false } as const;

@Controller('health')
class HealthController {
  constructor(
    private readonly health: HealthCheckService,
    private readonly queue: SolidQueueHealthIndicator,
  ) {}

  @Get()
  @HealthCheck()
  check() {
    return this.health.check([() => this.queue.isHealthy('queue')]);
  }
}

interface Extras extends BootOptions {
  handles?: string[];
  concurrency?: number;
  handle?: (job: Job<any>) => unknown;
}

/** An app with workers. Apps share nothing in memory, so a second one stands for another process. */
export async function bootWorker(database: TestDatabase, options: Options = {}, extras: Extras = {}) {
  const { handles = ['mail'], concurrency = 1, handle, ...boot } = extras;
  const ran: string[] = [];
  const providers = handles.map((name) => {
    @Processor(name, { concurrency })
    class Recorder {
      process(job: Job<any>) {
        ran.push(job.id);
        return handle?.(job);
      }
    }
    return Recorder;
  });
  const app = await bootApp({ database, options, providers, controllers: [HealthController], ...boot });
  const selector = app.get(WakeUpSelector);
  const health = () => app.get(SolidQueueHealthIndicator).isHealthy('queue') as Promise<any>;
  const figures = async (index = 0) => (await app.solidQueue.stats()).workers[index].polling;

  return Object.assign(app, {
    selector,
    ran,
    figures,
    health,
    queue: app.solidQueue.queue('mail'),
    status: async () => (await health()).queue.status,
    runs: ({ id }: { id: string }) => until(() => ran.includes(id)),
    uses: (adapter: string) => until(() => selector.current()?.adapter === adapter),
    wakeUpWarnings: () => app.logs.matching('solid_queue.wake_up', 'warn'),
    /** Waits for the selection, and for the polls that follow it to end. */
    async asleep() {
      await selector.capability();
      let before: number;
      await until(async () => before === (before = (await figures()).polls) && before > 0, { interval: 100 });
    },
  });
}

export function bootProducer(database: TestDatabase, options: Options = {}, extras: Extras = {}) {
  return bootWorker(database, { ...options, workers: false }, { handles: [], ...extras });
}
