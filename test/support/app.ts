import { Module, type INestApplication, type ModuleMetadata } from '@nestjs/common';
import { NestFactory, type AbstractHttpAdapter } from '@nestjs/core';
import { TerminusModule } from '@nestjs/terminus';
import { TypeOrmModule } from '@nestjs/typeorm';
import { SolidQueue, SolidQueueModule } from 'nestjs-solid-queue';
import { DataSource, type DataSourceOptions } from 'typeorm';
import { onCleanup } from './cleanup.js';
import type { TestDatabase } from './databases.js';
import { captureLogs, testLogger, type Logs } from './logs.js';

export interface BootOptions extends ModuleMetadata {
  /** Becomes the app's default TypeORM data source. Without it the app has none. */
  database?: TestDatabase;
  /** More TypeORM options, such as `entities` or `poolSize`. */
  typeorm?: Partial<DataSourceOptions>;
  /** For `SolidQueueModule.forRoot`. `null` leaves it out, for a test that imports its own. */
  options?: Parameters<typeof SolidQueueModule.forRoot>[0] | null;
  /** Names for `registerQueue`. */
  queues?: string[];
  /** Serves HTTP on loopback, with Express or with the adapter given. */
  http?: boolean | AbstractHttpAdapter;
  /** Runs before the app is initialised, to set a global prefix, say. */
  configure?: (app: INestApplication) => unknown;
}

export interface TestApp {
  app: INestApplication;
  solidQueue: SolidQueue;
  /** The app's default data source. */
  readonly dataSource: DataSource;
  logs: Logs;
  /** Set with `http`. */
  url: string;
  get: INestApplication['get'];
  /** Safe to call twice. Called after the test anyway. */
  close(): Promise<void>;
}

/** Boots a real Nest app in this process. */
export async function bootApp(boot: BootOptions): Promise<TestApp> {
  const { database, typeorm, options, queues = [], http, configure, imports = [], ...metadata } = boot;
  const logs = captureLogs();

  @Module({
    ...metadata,
    imports: [
      ...(database ? [typeOrmModule(database, typeorm)] : []),
      TerminusModule,
      ...(options === null ? [] : [SolidQueueModule.forRoot(options)]),
      ...queues.map((name) => SolidQueueModule.registerQueue({ name })),
      ...imports,
    ],
  })
  class AppModule {}

  const settings = { logger: testLogger, abortOnError: false, forceCloseConnections: true };
  const app: INestApplication = await (typeof http === 'object'
    ? NestFactory.create(AppModule, http, settings)
    : NestFactory.create(AppModule, settings));
  let closing: Promise<void> | undefined;
  const close = () => (closing ??= app.close());

  try {
    await configure?.(app);
    await (http ? app.listen(0, '127.0.0.1') : app.init());
  } catch (error) {
    await close().catch(() => undefined);
    throw error;
  }
  onCleanup(close);

  return {
    app,
    solidQueue: app.get(SolidQueue),
    get dataSource() {
      return app.get(DataSource);
    },
    logs,
    url: http ? await app.getUrl() : '',
    get: app.get.bind(app),
    close,
  };
}

/** Connects through the test database, so that a boot that fails leaves no pool open. */
export function typeOrmModule(database: TestDatabase, overrides?: Partial<DataSourceOptions>, name?: string) {
  return TypeOrmModule.forRootAsync({
    name,
    useFactory: () => ({ ...database.options, name, retryAttempts: 0 }),
    dataSourceFactory: () => database.connect(overrides),
  });
}
