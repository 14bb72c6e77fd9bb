import { setTimeout as sleep } from 'node:timers/promises';
import type { DataSource, QueryRunner } from 'typeorm';
import { withDeadline } from '../support/deadline.js';
import { type Dialect, type Lane, LANES, type PooledConnection } from './dialect.js';
import { openDialect } from './open-dialect.js';
import { aloneOn } from './user-transaction.js';
import { ensureSchema, installationOf } from './schema.js';
import { type Reader, Session } from './session.js';
import type { Sql } from './sql.js';

interface DatabaseSettings {
  schema: string;
  migrate: boolean;
}

interface OpenDatabase {
  dataSource: DataSource;
  dialect: Dialect;
  /** Sixteen hex characters that no other installation has. */
  installation: string;
}

const MAX_CONFLICT_RETRIES = 10;

/** The queue's way into the app's database. It opens at first use, and brings the schema up to date then. */
export class Database {
  private opening?: Promise<OpenDatabase>;
  private opened?: OpenDatabase;
  private isClosed = false;

  constructor(
    private readonly findDataSource: () => Promise<DataSource>,
    readonly settings: DatabaseSettings,
  ) {}

  get closed(): boolean {
    return this.isClosed;
  }

  /** Undefined until `open` has succeeded. Spares hot paths an `await`. */
  get current(): OpenDatabase | undefined {
    return this.opened;
  }

  open(): Promise<OpenDatabase> {
    this.opening ??= this.connectAndMigrate().catch((error: unknown) => {
      this.opening = undefined;
      throw error;
    });
    return this.opening;
  }

  /** Runs statements outside a transaction, and gives the last one's rows. Not for job data: values may be inlined. */
  query<Row>(lane: Lane, ...statements: Sql[]): Promise<Row[]> {
    return this.withConnection(lane, async (connection) => (await connection.runTogether(statements)).rows as Row[]);
  }

  reader(lane: Lane): Reader {
    return { rows: (statement) => this.query(lane, statement) };
  }

  /** Lends a connection with no transaction. `work` runs again after a deadlock. */
  session<T>(lane: Lane, work: (session: Session) => Promise<T>): Promise<T> {
    return this.withConnection(lane, (connection, dialect) => work(new Session(connection, dialect)));
  }

  /** `work` runs again after a deadlock, so it must change nothing outside the database. */
  transaction<T>(lane: Lane, work: (session: Session) => Promise<T>): Promise<T> {
    return this.session(lane, (session) => session.atomically(() => work(session)));
  }

  /** Runs `work` inside a user's open transaction. */
  async join<T>(runner: QueryRunner, work: (session: Session) => Promise<T>): Promise<T> {
    const { dialect } = await this.open();
    return aloneOn(runner, () =>
      dialect.join(runner, (connection) =>
        work(new Session({ run: (statement) => connection.run(statement) }, dialect)),
      ),
    );
  }

  /** Whether the database certainly refused a statement because of a value in it. */
  isDataError(error: unknown): boolean {
    return this.opened?.dialect.classify(error) === 'data';
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.opened?.dialect.close();
  }

  private async connectAndMigrate(): Promise<OpenDatabase> {
    const dataSource = await this.findDataSource();
    const dialect = await openDialect(dataSource, this.settings.schema);
    try {
      const installation = await ensureSchema(dialect, this.settings.migrate);
      this.assertNotClosed();
      return (this.opened = { dataSource, dialect, installation });
    } catch (error) {
      await dialect.close();
      throw error;
    }
  }

  /** Whether another data source reaches these very tables. */
  async isReachedBy(other: DataSource): Promise<boolean> {
    const { dataSource, installation } = await this.open();
    if (other.driver.constructor.name !== dataSource.driver.constructor.name) return false;
    const dialect = await openDialect(other, this.settings.schema);
    return (await installationOf(dialect).finally(() => dialect.close())) === installation;
  }

  private async withConnection<T>(
    lane: Lane,
    work: (connection: PooledConnection, dialect: Dialect) => Promise<T>,
  ): Promise<T> {
    const { dialect } = this.opened ?? (await this.open());
    for (let retries = 0; ; retries++) {
      this.assertNotClosed();
      const connection = await dialect.connect(lane);
      try {
        const result = await work(withStatementDeadline(connection, LANES[lane].deadlineMs), dialect);
        connection.release(false);
        return result;
      } catch (error) {
        // Whether it timed out, turned read-only or stopped inside a transaction, a new connection is the cure.
        connection.release(true);
        if (dialect.classify(error) !== 'conflict' || retries === MAX_CONFLICT_RETRIES) throw error;
        await sleep(Math.random() * 2 ** retries);
      }
    }
  }

  private assertNotClosed(): void {
    if (this.isClosed) throw new Error('The queue is closed, because the application has shut down.');
  }
}

function withStatementDeadline(connection: PooledConnection, ms: number): PooledConnection {
  const what = 'A statement, whose outcome is now unknown,';
  return {
    run: (statement) => withDeadline(connection.run(statement), ms, what),
    runTogether: (statements) => withDeadline(connection.runTogether(statements), ms, what),
    begin: () => withDeadline(connection.begin(), ms, what),
    release: (broken) => connection.release(broken),
  };
}
