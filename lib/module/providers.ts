import type { FactoryProvider, InjectionToken } from '@nestjs/common';
import { ModuleRef, ModulesContainer } from '@nestjs/core';
import { DataSource } from 'typeorm';
import { JobAdmin } from '../admin/job-admin.js';
import { JobWaiter } from '../admin/job-waiter.js';
import { Batches } from '../batches/batches.js';
import type { Settings } from '../config/settings.js';
import { SolidQueueEvents } from '../jobs/events.js';
import { Recovery } from '../maintenance/recovery.js';
import { Enqueuer } from '../queue/enqueuer.js';
import { FollowUp } from '../queue/follow-up.js';
import { JobPreparer } from '../queue/job-preparer.js';
import { UserTransactions } from '../queue/user-transactions.js';
import { RecurringTasks } from '../recurring/recurring-tasks.js';
import { Database } from '../storage/database.js';
import { MoveStore } from '../storage/move-store.js';
import { WakeUpSelector } from '../wake-up/wake-up-selector.js';
import { DataSourceFinder } from './data-source-finder.js';
import { Workers } from './workers.js';

export const SETTINGS = Symbol('SolidQueueSettings');

/** Provides a plain class whose constructor takes just these providers. */
function provide(type: new (...dependencies: never[]) => unknown, ...inject: InjectionToken[]): FactoryProvider {
  return { provide: type, inject, useFactory: (...dependencies: never[]) => new type(...dependencies) };
}

/** The classes below `processors` know nothing of Nest; this is where they are wired together. */
export const coreProviders: FactoryProvider[] = [
  {
    provide: DataSourceFinder,
    inject: [SETTINGS, ModuleRef, { token: DataSource, optional: true }],
    useFactory: (settings: Settings, moduleRef: ModuleRef, appDefault?: DataSource) =>
      new DataSourceFinder(settings.dataSource, moduleRef, appDefault),
  },
  {
    provide: Database,
    inject: [DataSourceFinder, SETTINGS],
    useFactory: (finder: DataSourceFinder, settings: Settings) => new Database(() => finder.find(), settings),
  },
  {
    provide: WakeUpSelector,
    inject: [SETTINGS, Database],
    useFactory: (settings: Settings, database: Database) =>
      new WakeUpSelector(settings, {
        environment: async () => {
          const { installation, dialect } = await database.open();
          return { namespace: installation, databaseName: dialect.name, notifications: dialect.notifications };
        },
      }),
  },
  {
    provide: MoveStore,
    inject: [Database, SETTINGS],
    useFactory: (database: Database, settings: Settings) => new MoveStore(database, settings.retention.completed > 0),
  },
  provide(SolidQueueEvents),
  provide(JobPreparer, SETTINGS),
  provide(UserTransactions, Database),
  provide(FollowUp, Database, WakeUpSelector, SolidQueueEvents),
  provide(Enqueuer, Database, WakeUpSelector, UserTransactions, JobPreparer, FollowUp),
  provide(Recovery, Database, MoveStore, FollowUp),
  provide(JobAdmin, Database, MoveStore, FollowUp),
  provide(JobWaiter, Database, SolidQueueEvents),
  provide(Batches, Database, Enqueuer),
  provide(RecurringTasks, Database, Enqueuer, WakeUpSelector),
  {
    provide: Workers,
    inject: [
      RecurringTasks,
      ModulesContainer,
      SETTINGS,
      Database,
      MoveStore,
      Enqueuer,
      UserTransactions,
      SolidQueueEvents,
      WakeUpSelector,
      FollowUp,
      Recovery,
    ],
    useFactory: (
      recurring: RecurringTasks,
      modules: ModulesContainer,
      settings: Settings,
      database: Database,
      moves: MoveStore,
      enqueuer: Enqueuer,
      transactions: UserTransactions,
      events: SolidQueueEvents,
      wakeUp: WakeUpSelector,
      followUp: FollowUp,
      recovery: Recovery,
    ) =>
      new Workers(
        { settings, database, moves, enqueuer, transactions, events, wakeUp, followUp, recovery },
        recurring,
        modules,
      ),
  },
];
