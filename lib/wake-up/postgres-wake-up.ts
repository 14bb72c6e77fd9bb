import pg from 'pg';
import { PostgresNotifications } from '../storage/postgres/postgres-notifications.js';
import { ProbedWakeUp } from './probed-wake-up.js';
import { timings } from './timings.js';
import type { Candidate } from './transport.js';

export interface PostgresWakeUpOptions {
  /** A PostgreSQL database to signal through. By default, the queue's own. */
  url?: string;
  /** A direct connection for LISTEN, where the other goes through a pooler. */
  listenUrl?: string;
  /** Replaces the installation's own in channel names. Processes hear each other only where it is the same. */
  namespace?: string;
}

const STILL_SENDS = 'This process still sends NOTIFY, so it wakes workers that listen directly.';

function cures(listenUrl: string | undefined): { unreachable: string; undelivered: string } {
  if (listenUrl) {
    return {
      unreachable: 'Check listenUrl and the data source, and that the server has two connections to spare.',
      undelivered: `listenUrl must reach the same database on the primary, with no transaction pooler between. ${STILL_SENDS}`,
    };
  }
  return {
    unreachable: 'Check that the server is up and has two connections to spare.',
    undelivered:
      'A pooler in transaction mode, such as PgBouncer, cannot carry LISTEN: ' +
      `set listenUrl (SOLID_QUEUE_LISTEN_URL) to a direct connection, or set redisUrl. ${STILL_SENDS}`,
  };
}

function ownPool(url: string): pg.Pool {
  const pool = new pg.Pool({
    connectionString: url,
    max: 1,
    connectionTimeoutMillis: timings.deadline,
    allowExitOnIdle: true,
  });
  // The pool replaces an idle connection that fails.
  return pool.on('error', () => {});
}

/** @internal */
export function postgresCandidate(options: PostgresWakeUpOptions, named: boolean): Candidate {
  return (environment) => {
    const pool = options.url ? ownPool(options.url) : undefined;
    const listenUrl = options.listenUrl ?? (pool ? undefined : environment.listenUrl);
    const notifications = pool ? new PostgresNotifications(pool) : environment.notifications;
    if (!notifications) {
      const cure = named ? "Set redisUrl and leave wakeUpAdapter at 'automatic'" : 'Set redisUrl';
      const cause = `LISTEN/NOTIFY needs PostgreSQL, and the database is ${environment.databaseName}.`;
      return { missing: `${cause} ${cure} to wake workers in other processes.`, requested: named };
    }
    return {
      adapter: 'postgresql_notify',
      title: listenUrl ? 'PostgreSQL LISTEN/NOTIFY through listenUrl' : 'PostgreSQL LISTEN/NOTIFY',
      requested: named || Boolean(listenUrl),
      notifications,
      listenUrl,
      cures: cures(listenUrl),
      close: () => void pool?.end().catch(() => {}),
    };
  };
}

/** Signals by LISTEN/NOTIFY. */
export class PostgresWakeUp extends ProbedWakeUp {
  constructor(options: string | PostgresWakeUpOptions = {}) {
    const given = typeof options === 'string' ? { url: options } : options;
    super(postgresCandidate(given, true), given.namespace);
  }
}
