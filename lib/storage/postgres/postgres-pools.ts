import type { Socket } from 'node:net';
import pg from 'pg';
import type { DataSource } from 'typeorm';
import { finishesWithin } from '../../support/deadline.js';
import { type Connection, forEachLane, type Lane, LANES, type PooledConnection, type Result } from '../dialect.js';
import type { Sql, SqlValue, Syntax } from '../sql.js';
import { PINNED_PLANS } from './postgres-syntax.js';

const { INT2, INT4, INT8, FLOAT8, NUMERIC } = pg.types.builtins;
const NUMBER_TYPES = new Set<number>([INT2, INT4, INT8, FLOAT8, NUMERIC]);
// Given with each query, so that the app's own type parsers neither affect the queue nor are affected by it.
const types = { getTypeParser: (type: number) => (NUMBER_TYPES.has(type) ? Number : String) } as pg.CustomTypesConfig;

// Local to the transaction, so they are safe behind a transaction pooler.
const PREAMBLE = [
  'SET TRANSACTION ISOLATION LEVEL READ COMMITTED',
  ...PINNED_PLANS.map((setting) => `SET LOCAL ${setting}`),
].join('; ');

function connectionOver(
  client: pg.ClientBase,
  syntax: Syntax,
  read: (result: pg.QueryResult) => unknown[] = ({ rows }) => rows,
): Connection {
  return {
    async run(statement: Sql): Promise<Result> {
      const values: SqlValue[] = [];
      const text = statement.render(syntax, (value) => `$${values.push(value)}`);
      const result = await client.query({ text, values, types });
      return { rows: read(result), count: result.rowCount ?? 0 };
    },
  };
}

/** The app's client may be pg-native's, which ignores a query's `types`. */
export function usersConnection(client: pg.ClientBase, syntax: Syntax): Connection {
  return connectionOver(client, syntax, ({ rows, fields }) => {
    for (const { name } of fields.filter(({ dataTypeID }) => NUMBER_TYPES.has(dataTypeID))) {
      for (const row of rows) if (row[name] !== null) row[name] = Number(row[name]);
    }
    return rows;
  });
}

/** A pool for each lane, with the address and credentials of the data source's primary. */
export class PostgresPools {
  readonly pools: Record<Lane, pg.Pool>;
  private readonly clients = new Set<pg.Client>();

  constructor(
    dataSource: DataSource,
    private readonly syntax: Syntax,
  ) {
    const { options } = (dataSource.driver as unknown as { master: pg.Pool }).master;
    const clients = this.clients;
    class TrackedClient extends pg.Client {
      constructor(config?: pg.ClientConfig) {
        super(config);
        clients.add(this);
        this.once('end', () => clients.delete(this));
        // The query in flight reports the same error; unheard, the event would end the process.
        this.on('error', () => undefined);
      }
    }
    const open = (lane: Lane): pg.Pool =>
      new pg.Pool({
        ...options,
        // pg hides the password from spreading.
        password: options.password,
        Client: TrackedClient,
        application_name: 'solid_queue',
        max: LANES[lane].connections,
        min: 0,
        idleTimeoutMillis: 30_000,
        connectionTimeoutMillis: LANES[lane].deadlineMs,
        keepAlive: true,
      }).on('error', () => undefined);
    this.pools = forEachLane(open);
  }

  async connect(lane: Lane): Promise<PooledConnection> {
    const client = await this.pools[lane].connect();
    return {
      run: connectionOver(client, this.syntax).run,
      runTogether: async (statements) => {
        // Only a message with no parameters can hold several statements.
        const text = [PREAMBLE, ...statements.map((statement) => statement.render(this.syntax, literal))].join('; ');
        const { rows, rowCount } = ((await client.query({ text, types })) as unknown as pg.QueryResult[]).at(-1)!;
        return { rows, count: rowCount ?? 0 };
      },
      begin: async () => {
        await client.query(
          `BEGIN; ${PREAMBLE}; SET LOCAL idle_in_transaction_session_timeout = ${LANES[lane].deadlineMs}`,
        );
      },
      release: (broken) => client.release(broken),
    };
  }

  async close(): Promise<void> {
    const ended = [...this.clients].map((client) => new Promise((resolve) => client.once('end', resolve)));
    await finishesWithin(Promise.all([...Object.values(this.pools).map((pool) => pool.end()), ...ended]), 500);
    for (const client of this.clients) (client.connection.stream as Socket).destroy();
  }
}

function literal(value: SqlValue): string {
  if (typeof value === 'string') return pg.escapeLiteral(value);
  return value === null ? 'NULL' : `(${value})`;
}
