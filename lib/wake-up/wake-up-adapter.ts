/** The wake-up path that is really in use, and why. */
export interface WakeUpCapability {
  adapter: 'postgresql_notify' | 'redis' | 'polling' | 'in_process' | 'configured';
  crossesProcesses: boolean;
  /** The probe's delivery time in this deployment; for polling, the longest current wait. Null where nothing was measured. */
  measuredFloorMs: number | null;
  reason: string;
}

/** Called with the queues to look at again, or with nothing for all of them. */
export type WakeUpListener = (queues?: string[]) => void;

/** Carries "look again" between processes. A lost or repeated signal costs latency, never correctness. */
export interface WakeUpAdapter {
  signal(queues: string[]): unknown;
  subscribe(listener: WakeUpListener): unknown;
  close?(): unknown;
  capability?: WakeUpCapability | (() => WakeUpCapability | Promise<WakeUpCapability>);
}
