import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DataSource, type DataSourceOptions } from 'typeorm';
import { launchMysql, launchPostgres, launchRedis, makeTempDirectory, type Server } from '../support/servers/index.js';

export const DATABASES = ['postgres', 'mysql', 'sqlite'] as const;
export type DatabaseKind = (typeof DATABASES)[number];

const UNFINISHED = ['scheduled', 'intake', 'blocked', 'ready', 'claims'];

/** What the database holds at the end. */
export interface Remains {
  /** By job id. */
  states: Map<number, string>;
  /** A serial for each row that handlers wrote with `job.complete`. */
  effects: number[];
  leftovers: string[];
}

/** The soak's own servers, and its direct view of the tables. */
export class Stage {
  readonly ledger = mkdtempSync(join(tmpdir(), 'solid-queue-ledger-'));
  private readonly sqliteFile = join(makeTempDirectory('soak'), 'app.sqlite3');
  private inspector!: DataSource;

  private constructor(
    readonly kind: DatabaseKind,
    readonly database: Server | undefined,
    readonly redis: Server,
  ) {}

  static async start(kind: DatabaseKind): Promise<Stage> {
    // A crashed server keeps its commits without fsync, as the machine stays up. Checkpoints keep recovery short.
    const database =
      kind === 'postgres'
        ? launchPostgres({ settings: { max_wal_size: '128MB' } })
        : kind === 'mysql'
          ? launchMysql()
          : undefined;
    const stage = new Stage(kind, ...(await Promise.all([database, launchRedis()])));
    stage.inspector = await new DataSource(stage.optionsFor(stage.database?.url)).initialize();
    await stage.inspector.query('CREATE TABLE effects (serial_number bigint NOT NULL)');
    return stage;
  }

  optionsFor(url: string | undefined): DataSourceOptions {
    return this.kind === 'sqlite' ? { type: 'better-sqlite3', database: this.sqliteFile } : { type: this.kind, url };
  }

  /** What is still to do or to free, the endless ticks aside. One statement, so that no job is missed between tables. */
  async leftovers(): Promise<string[]> {
    const counts = [
      ...UNFINISHED.map((name) => [name, "queue <> 'ticks'"]),
      ['batches', 'finished_at IS NULL'],
      ...['slots', 'limits', 'unique_keys'].map((name) => [name, '1 = 1']),
    ].map(([name, where]) => `SELECT '${name}' AS name, COUNT(*) AS amount FROM ${this.table(name!)} WHERE ${where}`);
    const rows = await this.inspector.query(counts.join(' UNION ALL '));
    return rows.filter((row: any) => row.amount > 0).map((row: any) => `${row.amount} in ${row.name}`);
  }

  /** Whether more than `count` plain jobs wait. Unknown, and so false, while the database is down. */
  hasBacklog(count: number): Promise<boolean> {
    const query = `SELECT 1 FROM ${this.table('ready')} WHERE queue = 'plain' LIMIT 1 OFFSET ${count}`;
    return this.inspector.query(query).then(
      (rows) => rows.length > 0,
      () => false,
    );
  }

  async remains(): Promise<Remains> {
    const finished = await this.inspector.query(`SELECT id, state FROM ${this.table('finished')}`);
    const effects = await this.inspector.query('SELECT serial_number FROM effects');
    return {
      states: new Map(finished.map((row: any) => [Number(row.id), String(row.state)])),
      effects: effects.map((row: any) => Number(row.serial_number)),
      leftovers: await this.leftovers(),
    };
  }

  async dispose(): Promise<void> {
    await this.inspector.destroy();
    await Promise.all([this.database?.dispose(), this.redis.dispose()]);
  }

  private table(name: string): string {
    return `solid_queue${this.kind === 'postgres' ? '.' : '_'}${name}`;
  }
}
