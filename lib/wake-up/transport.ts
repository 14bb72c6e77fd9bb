import type { Notifications } from '../storage/notifications.js';
import type { WakeUpCapability } from './wake-up-adapter.js';

export interface WakeUpEnvironment {
  /** Unique to the installation, so that two that share a server do not wake each other. */
  namespace: string;
  /** Such as `'MySQL'`, for reasons. */
  databaseName: string;
  notifications: Notifications | undefined;
  /** The module's `listenUrl`, which the selector fills in. */
  listenUrl?: string;
}

export interface WakeUpHost {
  /** May reject while the database is unreachable. */
  environment(): Promise<WakeUpEnvironment>;
}

/** A server that might carry signals. Only a probe shows whether it does. */
export interface Transport {
  adapter: WakeUpCapability['adapter'];
  /** Such as `'Redis pub/sub'`. */
  title: string;
  /** Whether the options ask for it, rather than it being worth a try. */
  requested: boolean;
  notifications: Notifications;
  /** Where to listen, if not where signals are sent. */
  listenUrl?: string;
  /** What to do when the server cannot be reached, and when it accepts a message but does not deliver it. */
  cures: { unreachable: string; undelivered: string };
  close?(): void;
}

/** Why an environment has no such transport. */
export interface MissingTransport {
  missing: string;
  requested: boolean;
}

export type Candidate = (environment: WakeUpEnvironment) => Transport | MissingTransport;
