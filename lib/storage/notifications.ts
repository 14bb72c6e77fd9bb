export interface Notice {
  channel: string;
  payload: string;
}

export interface SessionEvents {
  notice(notice: Notice): void;
  /** The connection failed or ended. A session never reconnects. */
  lost(error: unknown): void;
}

/** A connection of its own, outside every pool and transaction. */
export interface NoticeSession {
  connect(): Promise<void>;
  listen(channel: string): Promise<void>;
  send(notice: Notice): Promise<void>;
  /** Drops the socket in whatever state it is, without waiting for the server. */
  close(): void;
}

/** The names under which sessions show on the server. */
export const LISTENER_NAME = 'solid_queue_listener';
export const PROBE_NAME = 'solid_queue_probe';

/** A server's publish and subscribe. */
export interface Notifications {
  /** Sends on a connection that stays open, and gives that connection up after `timeoutMs` of silence. */
  send(notice: Notice, timeoutMs: number): Promise<void>;
  /** `url` replaces the address that `send` uses. */
  session(name: string, events: SessionEvents, url?: string): NoticeSession;
}
