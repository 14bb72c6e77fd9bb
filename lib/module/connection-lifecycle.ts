import {
  type BeforeApplicationShutdown,
  Injectable,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import { JobWaiter } from '../admin/job-waiter.js';
import { Enqueuer } from '../queue/enqueuer.js';
import { Database } from '../storage/database.js';
import { finishesWithin } from '../support/deadline.js';
import { WakeUpSelector } from '../wake-up/wake-up-selector.js';
import { DataSourceFinder } from './data-source-finder.js';
import { Workers } from './workers.js';

const FLUSH_MS = 1000;
const LAST_RESULTS_MS = 2000;

/** Opens the database at boot, and closes it as late as Nest allows, so that enqueueing stays open to the end. */
@Injectable()
export class ConnectionLifecycle implements OnModuleInit, BeforeApplicationShutdown, OnApplicationShutdown {
  constructor(
    private readonly finder: DataSourceFinder,
    private readonly database: Database,
    private readonly wakeUp: WakeUpSelector,
    private readonly enqueuer: Enqueuer,
    private readonly waiter: JobWaiter,
    private readonly workers: Workers,
  ) {}

  async onModuleInit(): Promise<void> {
    this.workers.plan();
    await this.database.open().catch(async (error: unknown) => {
      await this.finder.close();
      throw error;
    });
  }

  /** Nest next waits for open requests, and one in `waitFor` may be waiting for the workers that have just stopped. */
  beforeApplicationShutdown(): void {
    setTimeout(() => this.waiter.close(), LAST_RESULTS_MS).unref();
  }

  async onApplicationShutdown(): Promise<void> {
    this.waiter.close();
    await finishesWithin(
      this.enqueuer.idle().then(() => this.enqueuer.followUp.idle()),
      FLUSH_MS,
    );
    await this.wakeUp.close();
    await this.database.close();
    await this.finder.close();
  }
}
