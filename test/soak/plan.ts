import { hash } from 'node:crypto';
import type { SolidQueueOptions } from 'nestjs-solid-queue';
import type { DataSourceOptions } from 'typeorm';

/** What a child process is started with. */
export interface Orders {
  /** Unique in the run, restarts included. */
  number: number;
  ledger: string;
  database: DataSourceOptions;
  redisUrl: string;
}

export const TIMING = {
  heartbeatInterval: 500,
  aliveThreshold: 3000,
  shutdownTimeout: 200,
} satisfies SolidQueueOptions;

export const CONCURRENCY_LIMIT = 2;
export const RATE_LIMIT = { max: 3, per: 100 };

/** The jobs of one round by kind, beside the plain ones that fill it up. */
export const MIX = {
  single: 40,
  committed: 20,
  rolledBack: 10,
  delayed: 20,
  flaky: 6,
  doomed: 1,
  slow: 4,
  effect: 6,
  limited: 12,
  ordered: 4,
  rated: 4,
  unique: 2,
  member: 15,
};

export type Kind = keyof typeof MIX | 'plain';

/** A job's data. `serial` is the ledger's own name for it, chosen before the queue hears of it. */
export interface Task {
  serial: number;
  sleep?: number;
  /** How many attempts throw. */
  failures?: number;
}

/** Numbers from 0 up to 1, the same for the same seed. */
export function seeded(seed: number): () => number {
  let count = 0;
  return () => hash('sha256', `${seed} ${count++}`, 'buffer').readUInt32BE() / 2 ** 32;
}
