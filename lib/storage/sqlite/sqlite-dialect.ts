import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Database } from 'better-sqlite3';
import type { DataSource, QueryRunner } from 'typeorm';
import {
  type ClaimRequest,
  type ClaimResult,
  type Connection,
  type Dialect,
  type ErrorKind,
  type Lane,
  LANES,
  type PooledConnection,
  type Result,
} from '../dialect.js';
import { PortableClaim } from '../portable-claim.js';
import type { ClaimIndexes } from '../portable-look.js';
import { transactionEnded, withinSavepoint } from '../user-transaction.js';
import { scalar, type Session } from '../session.js';
import { COMMIT, type Sql, sql } from '../sql.js';
import { SqliteConnection, type SqliteFile } from './sqlite-connection.js';
import { sqliteMigrations } from './sqlite-migrations.js';
import { sqliteSyntax } from './sqlite-syntax.js';
import { render, Statements } from './statements.js';
import { isBusy, whenFree, WriteLock } from './write-lock.js';

const CLAIM_INDEXES: ClaimIndexes = {
  readyInOrder: sql`solid_queue_ready INDEXED BY sqlite_autoindex_solid_queue_ready_1`,
  readyByName: sql`solid_queue_ready INDEXED BY solid_queue_ready_by_name`,
  scheduledByTime: sql`solid_queue_scheduled INDEXED BY solid_queue_scheduled_by_time`,
};

interface Driver {
  databaseConnection: Database;
  /** Applies the data source's key, native binding and `prepareDatabase`. */
  createDatabaseConnection(): Promise<Database>;
}

export class SqliteDialect implements Dialect {
  readonly name = 'SQLite';
  readonly singleWriter = true;
  readonly syntax = sqliteSyntax();
  readonly migrations = sqliteMigrations();
  private readonly file: SqliteFile;
  private readonly joined = new WeakMap<Database, Statements>();
  private lastId = 0;

  private constructor(
    private readonly app: Database,
    reader: Database,
    writer: Database,
  ) {
    const lock = new WriteLock(writer, app);
    this.file = { reader: new Statements(reader), writer: new Statements(writer), lock, closed: false };
  }

  static async open(dataSource: DataSource): Promise<SqliteDialect> {
    const driver = dataSource.driver as unknown as Driver;
    const app = driver.databaseConnection;
    // No other connection can reach a database in memory, so ours is the app's, between the app's transactions.
    if (app.memory) return new SqliteDialect(app, app, app);
    // In WAL mode better-sqlite3 stops syncing commits by default, which would weaken the app's, and the jobs in them.
    const { prepareDatabase } = dataSource.options as { prepareDatabase?: unknown };
    if (!prepareDatabase && !app.inTransaction) app.pragma('synchronous = FULL');
    const writer = await openConnection(driver);
    return new SqliteDialect(app, await openConnection(driver), writer);
  }

  async connect(lane: Lane): Promise<PooledConnection> {
    // Statements are synchronous, so without this a loop of them would starve the event loop.
    await nextTurn();
    // Just short of the lane's deadline, so that the caller hears the cause.
    return new SqliteConnection(this.file, LANES[lane].deadlineMs - 1000);
  }

  /** Never yields to the event loop, where other requests would join the transaction on TypeORM's one connection. */
  async join<T>(runner: QueryRunner, work: (connection: Connection) => Promise<T>): Promise<T> {
    const database = (await runner.connect()) as Database;
    if (!this.joined.has(database)) this.joined.set(database, new Statements(database));
    const run = async (statement: Sql): Promise<Result> => {
      if (!database.inTransaction) throw transactionEnded();
      return this.joined.get(database)!.run(render(statement));
    };
    return withinSavepoint({ run }, work);
  }

  async whileMigrating<T>(connection: PooledConnection, work: () => Promise<T>): Promise<T> {
    await connection.begin();
    const result = await work();
    await connection.run(COMMIT);
    return result;
  }

  async nextIds(session: Session, count: number): Promise<number[]> {
    // A rollback takes the counter back, but an id that this process has handed out must not name another job.
    const [taken] = await session.rows<{ last_id: number }>(
      sql`UPDATE solid_queue_ids SET last_id = max(last_id, ${this.lastId}) + ${count} RETURNING last_id`,
    );
    this.lastId = taken!.last_id;
    return Array.from({ length: count }, (_, index) => taken!.last_id - count + 1 + index);
  }

  claim(session: Session, processId: string, requests: readonly ClaimRequest[]): Promise<ClaimResult[]> {
    return new PortableClaim(session, CLAIM_INDEXES, processId).run(requests);
  }

  /** A transaction that may write has the latest rows. */
  async snapshotIsolation(): Promise<undefined> {
    return undefined;
  }

  async isReadOnly(session: Session): Promise<boolean> {
    return this.app.readonly || (await scalar(session, sql`(SELECT query_only FROM pragma_query_only)`)) === 1;
  }

  classify(error: unknown): ErrorKind {
    if (isBusy(error)) return 'conflict';
    const { code = '' } = Object(error) as { code?: string };
    return /^SQLITE_(CONSTRAINT|TOOBIG|MISMATCH)/.test(code) ? 'data' : 'other';
  }

  async close(): Promise<void> {
    this.file.closed = true;
    for (const { database } of [this.file.reader, this.file.writer]) if (database !== this.app) database.close();
  }
}

async function openConnection(driver: Driver): Promise<Database> {
  const database = await driver.createDatabaseConnection();
  database.pragma('busy_timeout = 0');
  const deadline = performance.now() + LANES.call.deadlineMs;
  try {
    await whenFree(() => {
      if (performance.now() > deadline) throw new Error('SQLite cannot change to WAL while a transaction stays open.');
      if (!database.readonly) database.pragma('journal_mode = WAL');
      database.pragma('synchronous = FULL');
      return true;
    });
    return database;
  } catch (error) {
    database.close();
    throw error;
  }
}
