import type { ModuleRef } from '@nestjs/core';
import { DataSource } from 'typeorm';
import type { Settings } from '../config/settings.js';
import { finishesWithin } from '../support/deadline.js';

const CLOSE_MS = 500;

/** Finds the app's data source, or makes and owns one where the options describe it. */
export class DataSourceFinder {
  private owned?: DataSource;

  constructor(
    private readonly given: Settings['dataSource'],
    private readonly moduleRef: ModuleRef,
    private readonly appDefault: DataSource | undefined,
  ) {}

  async find(): Promise<DataSource> {
    const { given } = this;
    if (typeof given === 'object' && !('driver' in given && 'manager' in given)) {
      // Ending a connection to a silent server leaves its socket open, which must not keep the process alive.
      const extra = given.type === 'postgres' ? { allowExitOnIdle: true, ...given.extra } : given.extra;
      return (this.owned ??= await new DataSource({ ...given, extra }).initialize());
    }
    const dataSource = typeof given === 'object' ? (given as DataSource) : this.fromApp(given ?? 'default');
    if (dataSource.isInitialized) return dataSource;
    throw new Error(
      "Solid Queue's data source is not initialized. Initialize it before the app boots, or give its options as `dataSource`.",
    );
  }

  async close(): Promise<void> {
    if (this.owned?.isInitialized) await finishesWithin(this.owned.destroy(), CLOSE_MS);
  }

  private fromApp(name: string): DataSource {
    if (name === 'default' && this.appDefault) return this.appDefault;
    try {
      // The tokens that @nestjs/typeorm provides its data sources under.
      return this.moduleRef.get<DataSource>(name === 'default' ? DataSource : `${name}DataSource`, { strict: false });
    } catch {
      throw new Error(
        `Solid Queue found no TypeORM data source named "${name}". Import TypeOrmModule.forRoot(), or set the \`dataSource\` option.`,
      );
    }
  }
}
