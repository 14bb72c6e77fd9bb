import { existsSync } from 'node:fs';
import type { INestApplicationContext } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { DataSource } from 'typeorm';
import type { SolidQueueOptions } from '../config/options.js';
import { resolveSettings } from '../config/resolve-settings.js';
import { SolidQueueModule } from '../solid-queue.module.js';
import { SolidQueue } from '../solid-queue.service.js';
import { parseDatabaseUrl, type Target } from './database-url.js';
import { describeFailure, UsageError } from './output.js';

export interface ConnectionOptions {
  url?: string;
  schema?: string;
}

/** The database that a command works on. The `SOLID_QUEUE_*` variables apply as they do in an app. */
export class Connection {
  readonly target: Target;
  readonly schema: string;
  private dataSource?: DataSource;
  private app?: INestApplicationContext;

  constructor({ url, schema }: ConnectionOptions) {
    this.target = parseDatabaseUrl(url);
    try {
      this.schema = resolveSettings({ schema, workers: false }).schema;
    } catch (error) {
      throw new UsageError(describeFailure(error));
    }
  }

  get isMissingFile(): boolean {
    return this.target.file !== undefined && !existsSync(this.target.file);
  }

  /** Refuses a SQLite file that is missing, which connecting would create. */
  async connect({ create = false } = {}): Promise<DataSource> {
    const { options, label } = this.target;
    try {
      if (this.isMissingFile && !create) throw new Error('there is no such file');
      return (this.dataSource ??= await new DataSource(options).initialize());
    } catch (error) {
      throw new Error(`Cannot connect to ${label}: ${describeFailure(error)}`, { cause: error });
    }
  }

  /** Boots the module with no workers. */
  async boot({ migrate = false } = {}): Promise<INestApplicationContext> {
    const options: SolidQueueOptions = {
      dataSource: await this.connect(),
      schema: this.schema,
      migrate,
      workers: false,
    };
    const module = SolidQueueModule.forRoot(options);
    return (this.app = await NestFactory.createApplicationContext(module, { logger: false, abortOnError: false }));
  }

  async close(): Promise<void> {
    await this.app?.close();
    await this.dataSource?.destroy();
  }
}

export function withConnection<T>(
  options: ConnectionOptions,
  work: (connection: Connection) => Promise<T>,
): Promise<T> {
  const connection = new Connection(options);
  return work(connection).finally(() => connection.close());
}

export function withQueue<T>(options: ConnectionOptions, work: (solidQueue: SolidQueue) => Promise<T>): Promise<T> {
  return withConnection(options, async (connection) => work((await connection.boot()).get(SolidQueue)));
}
