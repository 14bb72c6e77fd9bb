import { Redis } from 'ioredis';
import mysql from 'mysql2/promise';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import pg from 'pg';
import {
  launchMysql,
  launchPgBouncer,
  launchPostgres,
  launchRedis,
  makeTempDirectory,
  type Server,
} from '../../test/support/servers/index.js';
import type { Target } from '../contenders/driver.js';

interface Database {
  target: Target;
  drop(): Promise<unknown>;
}

type Row = Record<string, string>;

async function onPostgres(url: string, sql: string): Promise<Row[]> {
  const client = await new pg.Client(url).connect();
  return (await client.query<Row>(sql).finally(() => client.end())).rows;
}

async function onMysql(url: string, sql: string): Promise<Row[]> {
  const connection = await mysql.createConnection(url);
  return (await connection.query(sql).finally(() => connection.end()))[0] as Row[];
}

function onRedis<T>(url: string, command: (redis: Redis) => Promise<T>): Promise<T> {
  const redis = new Redis(url);
  return command(redis).finally(() => redis.disconnect());
}

/** The database servers of a run, on loopback. Each starts when it is first needed. */
export class Servers {
  /** The version and settings of each one used. */
  readonly descriptions: Record<string, string> = {};
  private readonly launched = new Map<string, Promise<Server>>();
  private databases = 0;

  createDatabase(kind: Target['kind']): Promise<Database> {
    return this[kind](`bench_${++this.databases}`);
  }

  /** Gives the planner the statistics that autovacuum would soon gather, without which some peers plan badly. */
  async analyze({ kind, url }: Target): Promise<void> {
    if (kind === 'postgres') await onPostgres(url, 'ANALYZE');
  }

  /** Holds a snapshot open, as a long report or a dump does, and gives the function that lets it go. */
  async pinSnapshot({ url }: Target): Promise<() => Promise<void>> {
    const client = await new pg.Client(url).connect();
    await client.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()');
    return () => client.end();
  }

  async throughPgBouncer(target: Target): Promise<Target> {
    const url = await this.url('pgbouncer', () => launchPgBouncer(target.url));
    return { ...target, url: new URL(new URL(target.url).pathname, url).href };
  }

  async stop(): Promise<void> {
    await Promise.allSettled([...this.launched.values()].map(async (server) => (await server).dispose()));
  }

  private async url(name: string, launch: () => Promise<Server>): Promise<string> {
    if (!this.launched.has(name)) this.launched.set(name, launch());
    return (await this.launched.get(name)!).url;
  }

  private async postgres(name: string): Promise<Database> {
    const url = await this.url('postgres', () => launchPostgres({ fsync: true }));
    const [row] = await onPostgres(url, 'SHOW server_version');
    this.descriptions.PostgreSQL = `${row!.server_version}; default settings, so every commit is flushed`;
    await onPostgres(url, `CREATE DATABASE ${name}`);
    return {
      target: { kind: 'postgres', url: new URL(name, url).href },
      // This also forces a checkpoint, so the next contender does not pay for this one's writes.
      drop: () => onPostgres(url, `DROP DATABASE ${name} WITH (FORCE)`),
    };
  }

  private async mariadb(name: string): Promise<Database> {
    const url = await this.url('mariadb', () => launchMysql({ fsync: true }));
    const [row] = await onMysql(url, 'SELECT version() AS version');
    this.descriptions.MariaDB = `${row!.version}; default settings, so every commit is flushed`;
    await onMysql(url, `CREATE DATABASE ${name}`);
    return {
      target: { kind: 'mariadb', url: new URL(name, url).href },
      drop: () => onMysql(url, `DROP DATABASE ${name}`),
    };
  }

  private async sqlite(name: string): Promise<Database> {
    this.descriptions.SQLite = 'better-sqlite3 13, on a file; every commit is flushed';
    const directory = makeTempDirectory(name);
    return {
      target: { kind: 'sqlite', url: join(directory, 'bench.sqlite') },
      drop: () => rm(directory, { recursive: true }),
    };
  }

  private async redis(): Promise<Database> {
    // Redis is rarely run with a flush for every write, so it is measured at the faster, usual setting.
    const settings = { appendfsync: 'everysec', 'auto-aof-rewrite-percentage': 0 };
    const url = await this.url('redis', () => launchRedis({ fsync: true, settings }));
    const version = /redis_version:(\S+)/.exec(await onRedis(url, (redis) => redis.info('server')))?.[1];
    this.descriptions.Redis = `${version}; append-only file flushed once a second, so a crash can lose jobs`;
    return { target: { kind: 'redis', url }, drop: () => onRedis(url, (redis) => redis.flushall()) };
  }
}
