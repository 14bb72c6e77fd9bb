import pg from 'pg';
import type { Notice, NoticeSession, Notifications, SessionEvents } from '../notifications.js';

function notify({ channel, payload }: Notice): pg.QueryConfig {
  return { text: 'SELECT pg_notify($1, $2)', values: [channel, payload] };
}

/** LISTEN and NOTIFY, at the address and with the credentials of a pool. */
export class PostgresNotifications implements Notifications {
  constructor(private readonly pool: pg.Pool) {}

  async send(notice: Notice, timeoutMs: number): Promise<void> {
    const query = { ...notify(notice), query_timeout: timeoutMs };
    await this.pool.query(query);
  }

  session(name: string, events: SessionEvents, url?: string): NoticeSession {
    const { options } = this.pool;
    const client = new pg.Client({
      ...options,
      // The pool hides the password from a spread. It hides the TLS key too, but `ssl` is passed whole.
      password: options.password,
      connectionString: url ?? options.connectionString,
      application_name: name,
      // The probe has one deadline over everything.
      connectionTimeoutMillis: 0,
      query_timeout: undefined,
    });
    client.on('error', (error) => events.lost(error));
    client.on('notification', ({ channel, payload = '' }) => events.notice({ channel, payload }));
    return {
      connect: async () => void (await client.connect()),
      listen: async (channel) => void (await client.query(`LISTEN ${client.escapeIdentifier(channel)}`)),
      send: async (notice) => void (await client.query(notify(notice))),
      close: () => {
        // `end` says goodbye, but would then wait for a silent server for ever.
        void client.end();
        client.connection.stream.destroy();
      },
    };
  }
}
