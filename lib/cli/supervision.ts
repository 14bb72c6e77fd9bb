/** What a supervisor and its children agree on. Messages are tagged, because the app shares the channel. */
export type Message =
  /** From a child, before it takes any job. */
  | { solidQueue: 'booted'; stopsWithinMs: number }
  /** From the supervisor, which has no database connection: put this dead child's jobs back. */
  | { solidQueue: 'recover'; pid: number }
  | { solidQueue: 'recovered'; pid: number };

/** Each asks for a graceful stop. A repeat changes nothing, since a terminal and a parent may both send one. */
export const STOP_SIGNALS = ['SIGTERM', 'SIGINT', 'SIGHUP'] as const;
