import type { Notice } from '../storage/notifications.js';
import type { WakeUpCapability } from './wake-up-adapter.js';

export interface PathState {
  capability: WakeUpCapability;
  /** An adapter that should work does not. */
  degraded: boolean;
  sendsOn: string | undefined;
  hearsOn: string | undefined;
}

export interface PathEvents {
  /** Another process signalled, or signals may have been missed. */
  wake(queues?: string[]): void;
  /** `state` was set, perhaps to what it was. */
  updated(): void;
}

/** How signals leave and reach this process: probed transports, or a user's adapter. No method throws or rejects. */
export interface WakeUpPath {
  /** Undefined until the first selection ends. */
  readonly state: PathState | undefined;
  /** Starts the selection if need be, and resolves once `state` is known or the path has closed. */
  ready(): Promise<void>;
  /** Resolves, within a deadline, with whether the signal left. */
  send(queues: string[]): Promise<boolean>;
  /** The signal as a notice for the queue's own database to send, where that is how signals travel. */
  notice?(queues: string[]): Notice | undefined;
  /** Whether this process has workers to wake. */
  listen(wanted: boolean): void;
  close(): Promise<void>;
}

export function polling(reason: string): WakeUpCapability {
  return { adapter: 'polling', crossesProcesses: false, measuredFloorMs: null, reason };
}
