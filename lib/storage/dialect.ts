import type { QueryRunner } from 'typeorm';
import type { Notice, Notifications } from './notifications.js';
import type { Session } from './session.js';
import type { Sql, Syntax } from './sql.js';
import type { ClaimedJob, NewJob } from './stored-job.js';

/**
 * The queue's own connections, apart from the app's pool so that handlers cannot exhaust them.
 * What may have to wait for a user's transaction has a lane of its own, so that it holds up nothing else.
 */
export const LANES = {
  /** It must never wait in line, or a busy process would be taken for dead. */
  heartbeat: { connections: 1, deadlineMs: 10_000 },
  /** Claims, settlement and maintenance. */
  worker: { connections: 4, deadlineMs: 10_000 },
  /** The coalesced enqueue, which has one statement in flight. */
  enqueue: { connections: 1, deadlineMs: 30_000 },
  /** Whatever waits for a unique key. */
  unique: { connections: 10, deadlineMs: 60_000 },
  /** Everything else that the app calls. */
  call: { connections: 4, deadlineMs: 60_000 },
} as const;

export type Lane = keyof typeof LANES;

export function forEachLane<T>(make: (lane: Lane) => T): Record<Lane, T> {
  return Object.fromEntries(Object.keys(LANES).map((lane) => [lane, make(lane as Lane)])) as Record<Lane, T>;
}

/** The lane for a call about these jobs. */
export function laneFor(jobs: readonly Pick<NewJob, 'policy'>[], otherwise: Lane = 'call'): Lane {
  return jobs.some(({ policy }) => policy.unique) ? 'unique' : otherwise;
}

export interface Result {
  /** Whole numbers come as numbers. */
  rows: unknown[];
  /** How many rows a write matched. */
  count: number;
}

export interface Connection {
  run(statement: Sql): Promise<Result>;
}

export interface PooledConnection extends Connection {
  /** Runs statements outside a transaction, in one round trip where that is possible, and gives the last one's result. */
  runTogether(statements: Sql[]): Promise<Result>;
  /** Begins a READ COMMITTED transaction, which the server ends if this process goes silent inside it. */
  begin(): Promise<void>;
  /** A `broken` connection is not used again, and its open transaction is rolled back. */
  release(broken: boolean): void;
}

/** A place in a queue's order. */
export interface Position {
  priority: number;
  id: number;
}

export interface ClaimSource {
  /** Names the claim that will hold the jobs taken from this queue. */
  token: string;
  queue: string;
  /** Null for every name. */
  names: readonly string[] | null;
  /** Scan from here instead of from the head, unless a job of a more urgent priority is ready. */
  after: Position | null;
}

/** One worker's wish: up to `limit` jobs, from the sources in order, stopping with the job that reaches `maxBytes`. */
export interface ClaimRequest {
  limit: number;
  maxBytes: number;
  sources: ClaimSource[];
}

export interface ClaimResult {
  /** In the order that they should start. */
  jobs: ClaimedJob[];
  /** Milliseconds until the next scheduled job of these queues is due; zero or less if one is already. */
  dueIn: number | null;
  /** Whether due jobs were moved to `intake`. */
  intake: boolean;
  /** The database's clock. */
  now: number;
}

export interface Completion {
  token: string;
  id: number;
  result: string | null;
}

/** One-statement forms of what the shared stores do for plain jobs in a transaction. */
export interface FastPaths {
  /** Returns the ids in order, and sends `notice` with the commit. */
  enqueue(session: Session, jobs: readonly NewJob[], notice: Notice | undefined): Promise<number[]>;
  /** Returns the completions whose claims no longer held them. */
  complete(session: Session, completions: readonly Completion[], keepHistory: boolean): Promise<Set<Completion>>;
}

/** `conflict`: rolled back, and worth trying again. `data`: certainly refused, because of a value in it. */
export type ErrorKind = 'conflict' | 'data' | 'other';

/** What differs among databases. A dialect moves rows and decides nothing. */
export interface Dialect {
  readonly name: string;
  readonly syntax: Syntax;
  /** The statements of each migration, oldest first. The first creates `meta` with one row, at version 0. */
  readonly migrations: readonly (readonly string[])[];
  /** Whether an open write transaction keeps every other connection from writing. */
  readonly singleWriter: boolean;
  readonly fastPaths?: FastPaths;
  readonly notifications?: Notifications;

  connect(lane: Lane): Promise<PooledConnection>;
  /** Runs `work` inside a user's open transaction, so that a failure leaves none of its writes to be committed. */
  join<T>(runner: QueryRunner, work: (connection: Connection) => Promise<T>): Promise<T>;
  /** Runs `work` while no other process migrates. */
  whileMigrating<T>(connection: PooledConnection, work: () => Promise<T>): Promise<T>;
  /** Reserves rising ids, which need not be consecutive. */
  nextIds(session: Session, count: number): Promise<number[]>;
  /**
   * For each request: moves its queues' due jobs on from `scheduled`, then ready jobs into one claim a source,
   * atomically, passing over paused queues and locked rows. A process that is not registered gets no jobs.
   */
  claim(session: Session, processId: string, requests: readonly ClaimRequest[]): Promise<ClaimResult[]>;
  /** The session's isolation level, if it hides rows committed after the transaction began even from a write. */
  snapshotIsolation(session: Session): Promise<string | undefined>;
  isReadOnly(session: Session): Promise<boolean>;
  classify(error: unknown): ErrorKind;
  /** Prompt even when the server is silent. */
  close(): Promise<void>;
}
