import type pg from 'pg';
import type { DataSource, QueryRunner } from 'typeorm';
import type {
  ClaimRequest,
  ClaimResult,
  Connection,
  Dialect,
  ErrorKind,
  FastPaths,
  Lane,
  PooledConnection,
} from '../dialect.js';
import type { Notifications } from '../notifications.js';
import { scalar, type Session } from '../session.js';
import { raw, sql, type Syntax } from '../sql.js';
import { claim } from './claim.js';
import { complete } from './complete.js';
import { enqueue } from './enqueue.js';
import { postgresMigrations } from './postgres-migrations.js';
import { PostgresNotifications } from './postgres-notifications.js';
import { PostgresPools, usersConnection } from './postgres-pools.js';
import { postgresSyntax } from './postgres-syntax.js';

export class PostgresDialect implements Dialect {
  readonly name = 'PostgreSQL';
  readonly singleWriter = false;
  readonly syntax: Syntax;
  readonly migrations: string[][];
  readonly fastPaths: FastPaths;
  readonly notifications: Notifications;
  private readonly pools: PostgresPools;
  private defaultsToSnapshots?: boolean;

  constructor(
    dataSource: DataSource,
    private readonly schema: string,
  ) {
    this.syntax = postgresSyntax(schema);
    this.migrations = postgresMigrations(schema);
    this.pools = new PostgresPools(dataSource, this.syntax);
    this.notifications = new PostgresNotifications(this.pools.pools.worker);
    this.fastPaths = {
      enqueue: enqueue.bind(null, schema),
      complete: (session, completions, keepHistory) =>
        this.readCommitted(session, () => complete(schema, session, completions, keepHistory)),
    };
  }

  connect(lane: Lane): Promise<PooledConnection> {
    return this.pools.connect(lane);
  }

  // A failed statement aborts the whole transaction here, so no savepoint is needed.
  async join<T>(runner: QueryRunner, work: (connection: Connection) => Promise<T>): Promise<T> {
    return work(usersConnection((await runner.connect()) as pg.PoolClient, this.syntax));
  }

  async whileMigrating<T>(connection: PooledConnection, work: () => Promise<T>): Promise<T> {
    await connection.begin();
    await connection.run(sql`SELECT pg_advisory_xact_lock(hashtext('solid_queue'), hashtext(${this.schema}))`);
    const result = await work();
    await connection.run(sql`COMMIT`);
    return result;
  }

  async nextIds(session: Session, count: number): Promise<number[]> {
    const next = raw(`nextval('"${this.schema}".ids')`);
    const ids = await scalar<string>(
      session,
      sql`(SELECT string_agg(${next}::text, ',') FROM generate_series(1, ${count}::int))`,
    );
    return ids.split(',').map(Number);
  }

  claim(session: Session, processId: string, requests: readonly ClaimRequest[]): Promise<ClaimResult[]> {
    return this.readCommitted(session, () => claim(this.schema, session, processId, requests));
  }

  async snapshotIsolation(session: Session): Promise<string | undefined> {
    const level = await scalar<string>(session, sql`upper(current_setting('transaction_isolation'))`);
    return level.startsWith('READ ') ? undefined : level;
  }

  async isReadOnly(session: Session): Promise<boolean> {
    return (await scalar<string>(session, sql`current_setting('transaction_read_only')`)) === 'on';
  }

  classify(error: unknown): ErrorKind {
    const { code = '' } = Object(error) as { code?: string };
    if (code === '40001' || code === '40P01') return 'conflict';
    // Data exceptions, constraint violations, program limits, and errors raised by a trigger.
    return /^(22|23|54|P0)\w{3}$/.test(code) ? 'data' : 'other';
  }

  close(): Promise<void> {
    return this.pools.close();
  }

  /** A lone statement runs at the role's default isolation, and above READ COMMITTED claims would abort each other. */
  private async readCommitted<T>(session: Session, statement: () => Promise<T>): Promise<T> {
    this.defaultsToSnapshots ??= (await this.snapshotIsolation(session)) !== undefined;
    return this.defaultsToSnapshots ? session.atomically(statement) : statement();
  }
}
