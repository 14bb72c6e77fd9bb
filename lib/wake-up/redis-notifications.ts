import type { Redis, RedisOptions } from 'ioredis';
import type { Notice, NoticeSession, Notifications, SessionEvents } from '../storage/notifications.js';
import { withDeadline } from '../support/deadline.js';

/** Whoever holds a session decides when to try again, so ioredis neither reconnects nor buffers. */
const ONE_CONNECTION = {
  lazyConnect: true,
  retryStrategy: null,
  enableOfflineQueue: false,
  disconnectTimeout: 0,
  // Pub/sub works while a server loads its data, and for a user who may not run INFO.
  enableReadyCheck: false,
  disableClientInfo: true,
} satisfies RedisOptions;

class RedisSession implements NoticeSession {
  private client?: Redis;
  private closed = false;

  constructor(
    private readonly url: string,
    private readonly options: Pick<RedisOptions, 'tls' | 'connectionName'>,
    private readonly events: SessionEvents,
  ) {}

  async connect(): Promise<void> {
    // Apps without Redis do not pay for loading it.
    const { Redis } = await import('ioredis');
    if (this.closed) throw new Error('closed');
    const client = (this.client = new Redis(this.url, { ...this.options, ...ONE_CONNECTION }));
    client.on('message', (channel: string, payload: string) => this.events.notice({ channel, payload }));
    client.on('error', (error) => this.events.lost(error));
    client.on('end', () => this.events.lost(new Error('the connection was closed')));
    await client.connect();
  }

  async listen(channel: string): Promise<void> {
    await this.client!.subscribe(channel);
  }

  async send({ channel, payload }: Notice): Promise<void> {
    await this.client!.publish(channel, payload);
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    this.client?.disconnect();
  }
}

/** Redis pub/sub. The publishing connection opens at the first signal, and again after any failure. */
export class RedisNotifications implements Notifications {
  private publisher?: { session: NoticeSession; connected: Promise<void> };

  constructor(
    private readonly url: string,
    private readonly tls: RedisOptions['tls'],
  ) {}

  async send(notice: Notice, timeoutMs: number): Promise<void> {
    const { session, connected } = (this.publisher ??= this.openPublisher());
    try {
      await withDeadline(
        connected.then(() => session.send(notice)),
        timeoutMs,
        'Publishing',
      );
    } catch (error) {
      this.discard(session);
      throw error;
    }
  }

  session(name: string, events: SessionEvents): NoticeSession {
    return new RedisSession(this.url, { connectionName: name, ...(this.tls && { tls: this.tls }) }, events);
  }

  close(): void {
    if (this.publisher) this.discard(this.publisher.session);
  }

  private openPublisher(): { session: NoticeSession; connected: Promise<void> } {
    const session = this.session('solid_queue_publisher', { notice: () => {}, lost: () => this.discard(session) });
    return { session, connected: session.connect() };
  }

  private discard(session: NoticeSession): void {
    if (this.publisher?.session === session) this.publisher = undefined;
    session.close();
  }
}
