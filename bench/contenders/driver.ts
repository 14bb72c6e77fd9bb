/** A new, empty database. */
export interface Target {
  kind: 'postgres' | 'mariadb' | 'sqlite' | 'redis';
  /** For SQLite, the file's path. */
  url: string;
}

export interface JobData {
  /** The job's place in the ledger. */
  n: number;
  /** The earliest that it could start, where the wait is measured. */
  due?: number;
  text?: string;
}

export type Handler = (data: JobData) => Promise<void> | undefined;

/** What a process does. Every contender understands these. */
export interface Setup {
  /** Left out in a process that only enqueues. */
  concurrency?: number;
  handlerMs?: number;
  payloadBytes?: number;
  /** Spreads the jobs over this many keys, each of which runs one job at a time. */
  keys?: number;
  /** Deletes completed jobs after a second, where the default is to keep them. */
  prune?: boolean;
  features?: Features;
}

/** What only nestjs-solid-queue is measured with. */
export interface Features {
  via?: 'injected queue' | 'service' | 'definition' | 'transaction' | 'batch';
  queues?: number;
  names?: number;
  /** One `'*'` worker, in place of one for each queue. */
  wildcard?: boolean;
  requestScope?: boolean;
  delay?: number;
  /** Each job throws on its first attempt. */
  failOnce?: boolean;
  unique?: boolean;
  rateLimit?: boolean;
  schedules?: number;
  fixedPolling?: boolean;
  noSignals?: boolean;
  /** Leaves this many jobs blocked on one key before anything is measured. */
  blocked?: number;
}

/** One queue library, opened on one database. Its workers wait for `start`. */
export interface Driver {
  add(data: JobData): Promise<unknown>;
  addBulk(data: JobData[]): Promise<unknown>;
  start(): Promise<unknown>;
  /** Lets the running jobs finish and stores their outcomes. */
  stop(): Promise<unknown>;
  /** A quick check, given where `unfinished` takes time in proportion to the history. */
  anyRunning?(): Promise<boolean>;
  /** How many jobs the database holds with no outcome. */
  unfinished(): Promise<number>;
  /** How many completed jobs it still holds. */
  history(): Promise<number>;
  close(): Promise<unknown>;
}

export type OpenDriver = (target: Target, setup: Setup, handle: Handler) => Promise<Driver>;

/** A library's background error would make its figure meaningless, so it ends the process. */
export function crash(error: unknown): never {
  console.error(error);
  process.exit(1);
}
