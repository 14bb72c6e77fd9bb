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
    case 'mysql':
    case 'mariadb': {
      const { MysqlDialect } = await import('./mysql/mysql-dialect.js');
      return new MysqlDialect(dataSource);
    }
    case 'better-sqlite3': {
      const { SqliteDialect } = await import('./sqlite/sqlite-dialect.js');
      return SqliteDialect.open(dataSource);
    }
    default:
      throw new Error(
        `Solid Queue does not run on TypeORM's "${type}" data sources. The supported types are "postgres", "mysql", "mariadb" and "better-sqlite3".`,
      );
  }
}
