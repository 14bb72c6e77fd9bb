import { setImmediate as nextTurn } from 'node:timers/promises';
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
import type { Session } from '../session.js';
import { among, COMMIT, raw, type Sql, sql } from '../sql.js';
import { mysqlMigrations } from './mysql-migrations.js';
import { type Client, MysqlPools } from './mysql-pools.js';
import { type Answer, send, toResult } from './mysql-query.js';
import { literal, mysqlSyntax } from './mysql-syntax.js';
import { pinIndex } from './pin-index.js';

const CLAIM_INDEXES: ClaimIndexes = {
  readyInOrder: sql`solid_queue_ready FORCE INDEX (PRIMARY)`,
  readyByName: sql`solid_queue_ready FORCE INDEX (ready_by_name)`,
  scheduledByTime: sql`solid_queue_scheduled FORCE INDEX (scheduled_by_time)`,
};

/** Named locks are shared by the whole server, and their names are short. */
const MIGRATION_LOCK = sql`CONCAT('solid_queue.', CRC32(DATABASE()))`;
/** With it, the default since MariaDB 11.6, locking a row newer than the snapshot rolls back the user's transaction. */
const WITHOUT_SNAPSHOT_ISOLATION = 'SET STATEMENT innodb_snapshot_isolation = OFF FOR ';
const SERVER_STATUS_IN_TRANS = 1;
const CONFLICTS = new Set([1020, 1213]);
/** Beside SQLSTATE classes 22 and 23: a packet too large, a bad value, a trigger's signal and a failed check. */
const DATA_ERRORS = new Set([1153, 1366, 1644, 3819]);

export class MysqlDialect implements Dialect {
  readonly name = 'MySQL';
  readonly singleWriter = false;
  readonly syntax = mysqlSyntax(() => this.pools.maxPacketBytes);
  readonly migrations = mysqlMigrations();
  private readonly pools: MysqlPools;

  constructor(dataSource: DataSource) {
    this.pools = new MysqlPools(dataSource);
  }

  async connect(lane: Lane): Promise<PooledConnection> {
    const client = await this.pools.acquire(lane);
    const runTogether = async (statements: Sql[]): Promise<Result> => {
      const reply = await send(
        client,
        statements.map((statement) => this.render(statement)).join('; '),
        this.pools.maxPacketBytes,
      );
      return toResult(statements.length > 1 ? (reply as Answer[]).at(-1)! : reply);
    };
    // MySQL has no timeout for an idle transaction, so the session's is shortened for as long as one is open.
    const endIfSilent = sql`SET SESSION wait_timeout = ${LANES[lane].deadlineMs / 1000}`;
    return {
      run: (statement) =>
        runTogether(statement === COMMIT ? [COMMIT, sql`SET SESSION wait_timeout = DEFAULT`] : [statement]),
      runTogether,
      begin: async () => void (await runTogether([endIfSilent, sql`START TRANSACTION`])),
      release: (broken) => this.pools.release(lane, client, broken),
    };
  }

  async join<T>(runner: QueryRunner, work: (connection: Connection) => Promise<T>): Promise<T> {
    const client = (await runner.connect()) as Client;
    // Lets a statement that the user has just issued reach the connection first.
    await nextTurn();
    const latestRows = this.pools.hasSnapshotIsolation ? WITHOUT_SNAPSHOT_ISOLATION : '';
    const run = async (statement: Sql): Promise<Result> => {
      if (runner.isReleased) throw transactionEnded();
      const answer = await send(client, latestRows + this.render(statement), this.pools.maxPacketBytes);
      if (!Array.isArray(answer) && !(answer.serverStatus & SERVER_STATUS_IN_TRANS)) throw transactionEnded();
      return toResult(answer);
    };
    return withinSavepoint({ run }, work);
  }

  async whileMigrating<T>(connection: PooledConnection, work: () => Promise<T>): Promise<T> {
    // The lock ends with the session, and the session ends if this process goes silent.
    await connection.run(sql`SET SESSION wait_timeout = 60`);
    const acquire = sql`SELECT 1 FROM DUAL WHERE GET_LOCK(${MIGRATION_LOCK}, 10) = 1`;
    while ((await connection.run(acquire)).rows.length === 0);
    const result = await work();
    await connection.run(sql`DO RELEASE_LOCK(${MIGRATION_LOCK})`);
    return result;
  }

  /**
   * An auto-increment counter stands outside transactions, so nobody waits for it. The rows are deleted, not rolled
   * back, so that replicas advance their counters too.
   */
  async nextIds(session: Session, count: number): Promise<number[]> {
    await session.execute(raw(`INSERT INTO solid_queue_ids VALUES ${Array(count).fill('()').join(',')}`));
    // An insert whose row count is known takes its values at once, a step apart.
    const [taken] = await session.rows<{ first: number; step: number }>(
      sql`SELECT LAST_INSERT_ID() AS first, @@auto_increment_increment AS step`,
    );
    const ids = Array.from({ length: count }, (_, index) => taken!.first + index * taken!.step);
    await session.execute(sql`DELETE FROM solid_queue_ids WHERE id ${among(ids)}`);
    return ids;
  }

  claim(session: Session, processId: string, requests: readonly ClaimRequest[]): Promise<ClaimResult[]> {
    return new PortableClaim(session, CLAIM_INDEXES, processId).run(requests);
  }

  /** InnoDB's writes and locking reads see the latest rows at every level. */
  async snapshotIsolation(): Promise<undefined> {
    return undefined;
  }

  async isReadOnly(session: Session): Promise<boolean> {
    const settings = await session.rows(
      sql`SHOW VARIABLES WHERE Variable_name IN ('read_only', 'innodb_read_only', 'transaction_read_only', 'tx_read_only') AND Value <> 'OFF'`,
    );
    return settings.length > 0;
  }

  classify(error: unknown): ErrorKind {
    const { errno = 0, sqlState = '' } = Object(error) as { errno?: number; sqlState?: string };
    if (CONFLICTS.has(errno)) return 'conflict';
    return DATA_ERRORS.has(errno) || /^2[23]/.test(sqlState) ? 'data' : 'other';
  }

  close(): Promise<void> {
    return this.pools.close();
  }

  private render(statement: Sql): string {
    return pinIndex(statement.render(this.syntax, literal));
  }
}
