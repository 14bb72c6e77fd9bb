import type { DataSource } from 'typeorm';
import type { Dialect } from './dialect.js';

/** Loads only the dialect in use, since the other databases' drivers may not be installed. */
export async function openDialect(dataSource: DataSource, schema: string): Promise<Dialect> {
  const { type } = dataSource.options;
  switch (type) {
    case 'postgres': {
      const { PostgresDialect } = await import('./postgres/postgres-dialect.js');
      return new PostgresDialect(dataSource, schema);
    }
    default:
      throw new Error(
        `Solid Queue does not run on TypeORM's "${type}" data sources. The supported type is "postgres".`,
      );
  }
}
