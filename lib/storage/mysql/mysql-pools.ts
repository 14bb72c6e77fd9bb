import type { Socket } from 'node:net';
import mysql, { type ConnectionOptions } from 'mysql2';
import type { DataSource } from 'typeorm';
import { finishesWithin, withDeadline } from '../../support/deadline.js';
import { forEachLane, type Lane, LANES } from '../dialect.js';
import { Turns } from '../turns.js';
import { send } from './mysql-query.js';

export type Client = mysql.Connection & { stream: Socket };

const IDLE_MS = 30_000;

interface Driver {
  createConnectionOptions(options: object, credentials: object): ConnectionOptions;
}

/**
 * Connections for each lane, with the address and credentials of the data source's primary.
 * mysql2's own pool has no deadline for a waiting caller, and cannot be closed while the server is silent.
 */
export class MysqlPools {
  /** Known once a connection has been made. */
  maxPacketBytes = Infinity;
  hasSnapshotIsolation = false;
  private readonly options: ConnectionOptions;
  private readonly clients = new Set<Client>();
  private readonly lanes = forEachLane(newLane);
  private closed = false;

  constructor({ driver, options }: DataSource) {
    const primary = (options as { replication?: { master: object } }).replication?.master ?? options;
    this.options = {
      ...(driver as unknown as Driver).createConnectionOptions(options, primary),
      charset: 'utf8mb4_general_ci',
      multipleStatements: true,
      flags: ['FOUND_ROWS', 'MULTI_STATEMENTS'],
      queryFormat: undefined,
      debug: false,
      trace: false,
    };
  }

  async acquire(lane: Lane): Promise<Client> {
    const acquiring = this.takeInTurn(lane);
    return withDeadline(acquiring, LANES[lane].deadlineMs, 'Getting a connection').catch((error: unknown) => {
      acquiring.then((late) => this.release(lane, late, false)).catch(() => undefined);
      throw error;
    });
  }

  release(lane: Lane, client: Client, broken: boolean): void {
    const { turns, idle } = this.lanes[lane];
    if (broken || !this.clients.has(client)) this.discard(client);
    else idle.set(client, setTimeout(() => this.discard(client), IDLE_MS).unref());
    turns.pass();
  }

  async close(): Promise<void> {
    this.closed = true;
    const clients = [...this.clients];
    await finishesWithin(Promise.all(clients.map((client) => new Promise((resolve) => client.end(resolve)))), 500);
    for (const client of clients) this.discard(client);
  }

  private async takeInTurn(lane: Lane): Promise<Client> {
    const { turns, idle } = this.lanes[lane];
    await turns.take();
    try {
      if (this.closed) throw new Error('The queue is closed, because the application has shut down.');
      // The latest, so that the others go idle and close.
      const client = [...idle.keys()].at(-1);
      if (!client) return await this.open(lane);
      this.wake(client);
      return client;
    } catch (error) {
      turns.pass();
      throw error;
    }
  }

  private async open(lane: Lane): Promise<Client> {
    const client = mysql.createConnection({ ...this.options }) as Client;
    this.clients.add(client);
    // The statement in flight reports the same error; unheard, the event would end the process.
    client.on('error', () => this.discard(client)).on('end', () => this.discard(client));
    try {
      const [, , [server], snapshotSettings] = await withDeadline(
        send<[unknown, unknown, [{ version: string; packet: number }], unknown[]]>(client, setUp(lane), Infinity),
        LANES[lane].deadlineMs,
        'Connecting',
      );
      checkVersion(server.version);
      checkPacketSize(server.packet);
      this.maxPacketBytes = server.packet;
      this.hasSnapshotIsolation = snapshotSettings.length > 0;
      return client;
    } catch (error) {
      this.discard(client);
      throw error;
    }
  }

  private wake(client: Client): void {
    for (const { idle } of Object.values(this.lanes)) {
      clearTimeout(idle.get(client));
      idle.delete(client);
    }
  }

  private discard(client: Client): void {
    this.wake(client);
    if (!this.clients.delete(client)) return;
    // Says goodbye if it is free, which keeps a warning out of the server's log, but waits for no answer.
    client.end(() => undefined);
    client.stream.destroy(new Error('The connection was closed.'));
  }
}

function newLane(lane: Lane): { turns: Turns; idle: Map<Client, NodeJS.Timeout> } {
  return { turns: new Turns(LANES[lane].connections), idle: new Map() };
}

/** The last two settings, one for each server, keep a long list of ids an index lookup. */
function setUp(lane: Lane): string {
  return `SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', autocommit = 1, completion_type = 0,
      sql_safe_updates = 0, innodb_lock_wait_timeout = ${LANES[lane].deadlineMs / 1000 - 1}
      /*M! , in_predicate_conversion_threshold = 0 */ /*!80000 , range_optimizer_max_mem_size = 0 */;
    SELECT VERSION() AS version, @@max_allowed_packet AS packet;
    SHOW VARIABLES LIKE 'innodb_snapshot_isolation'`;
}

/** Older servers have no SKIP LOCKED. */
function checkVersion(version: string): void {
  const [major = 0, minor = 0] = version.split('.').map(Number);
  if (major * 100 + minor < (version.includes('MariaDB') ? 1006 : 800))
    throw new Error(`Solid Queue needs MySQL 8 or MariaDB 10.6, or later. This server is ${version}.`);
}

/** A list of keys or ids is sent whole, and the longest takes a few hundred kilobytes. */
function checkPacketSize(bytes: number): void {
  if (bytes < 2 ** 20)
    throw new Error(`Solid Queue needs a max_allowed_packet of 1 MiB or more. This server's is ${bytes} bytes.`);
}
