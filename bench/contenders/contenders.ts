import type { Target } from './driver.js';

export interface Contender {
  /** As given to `--only`. */
  id: string;
  label: string;
  /** The module in this folder that exports its `open`. */
  driver: string;
  database: Target['kind'];
  /** The npm package of a peer. */
  peer?: string;
  settings: string;
}

const ours = { driver: 'solid-queue', settings: 'defaults, through the Nest API; history kept' };

export const US: Contender = { ...ours, id: 'us', label: 'nestjs-solid-queue', database: 'postgres' };
export const US_MARIADB: Contender = { ...ours, id: 'us-mariadb', label: `${US.label}, MariaDB`, database: 'mariadb' };
export const US_SQLITE: Contender = { ...ours, id: 'us-sqlite', label: `${US.label}, SQLite`, database: 'sqlite' };

export const GRAPHILE: Contender = {
  id: 'graphile',
  label: 'Graphile Worker',
  driver: 'graphile-worker',
  database: 'postgres',
  peer: 'graphile-worker',
  settings:
    '`localQueue.size: 500`, `completeJobBatchDelay: 0`, `failJobBatchDelay: 0`, logging off; `addJobs` for bulk; ' +
    'keeps no history',
};

export const PG_BOSS: Contender = {
  id: 'pg-boss',
  label: 'pg-boss',
  driver: 'pg-boss',
  database: 'postgres',
  peer: 'pg-boss',
  settings:
    '`useListenNotify`, `notify`, `batchSize: 500`, `localConcurrency: 2`, `burstWhenBatchFull`, polling every 0.5 s; ' +
    '`insert` for bulk, returning no ids; history kept',
};

const bullmq = { driver: 'bullmq', peer: 'bullmq', settings: 'defaults; `addBulk` for bulk; history kept' };

export const BULLMQ_POSTGRES: Contender = {
  ...bullmq,
  id: 'bullmq-postgres',
  label: 'BullMQ, PostgreSQL',
  database: 'postgres',
};
export const BULLMQ_REDIS: Contender = { ...bullmq, id: 'bullmq-redis', label: 'BullMQ, Redis', database: 'redis' };

export const BARE_APP: Contender = {
  id: 'bare-app',
  label: 'Nest and TypeORM alone',
  driver: 'bare-app',
  database: 'postgres',
  settings: 'connected, with no queue',
};

export const ON_POSTGRES = [US, GRAPHILE, PG_BOSS, BULLMQ_POSTGRES];
export const SIDE_BY_SIDE = [...ON_POSTGRES, BULLMQ_REDIS];
export const CONTENDERS = [...SIDE_BY_SIDE, US_MARIADB, US_SQLITE];
