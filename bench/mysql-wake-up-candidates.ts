import { setTimeout as sleep } from 'node:timers/promises';
import type { Connection, RowDataPacket } from 'mysql2/promise';
import type { SolidQueueOptions } from '../lib/index.js';
import { range } from './support/numbers.js';

/** Each wake-up at its best: every member is known in advance, and nothing fails or reconnects. */
export interface Member {
  /** Names the installation, since named locks are shared by the whole server. */
  database: string;
  role: 'producer' | 'worker';
  index: number;
  producers: number;
  connect(): Promise<Connection>;
}

export type Candidate = (member: Member) => Promise<SolidQueueOptions>;

/** A tenth of default polling's longest wait would only just cut its median tenfold. */
const TIGHT_MS = 50;
/** A blocked statement returns this often, which is how a dead connection would be noticed. */
const BLOCK_SECONDS = 15;

async function valueOf(connection: Connection, expression: string): Promise<number> {
  return (await connection.query<RowDataPacket[]>(`SELECT ${expression} AS value`))[0][0]!.value;
}

/** Repeats `step` until its connection is closed. */
function repeat(step: () => Promise<void>): void {
  void (async () => {
    for (;;) await step();
  })().catch(() => undefined);
}

const signalTable: Candidate = async ({ connect }) => {
  const connection = await connect();
  await connection.query('CREATE TABLE IF NOT EXISTS signals (id int PRIMARY KEY, sent int NOT NULL)');
  await connection.query('INSERT IGNORE INTO signals VALUES (1, 0)');
  let seen = 0;
  return {
    wakeUpAdapter: {
      signal: async () => void (await connection.query('UPDATE signals SET sent = sent + 1 WHERE id = 1')),
      subscribe: (listener) =>
        repeat(async () => {
          const sent = await valueOf(connection, '(SELECT sent FROM signals WHERE id = 1)');
          if (sent !== seen) listener();
          seen = sent;
          await sleep(TIGHT_MS);
        }),
    },
  };
};

/** Only its holder can release a lock, so each producer has one, and each worker waits on them all. */
const namedLocks: Candidate = async ({ database, role, index, producers, connect }) => {
  const lockOf = (producer: number): string => `'${database}.${producer}'`;
  if (role === 'producer') {
    const [connection, lock] = [await connect(), lockOf(index)];
    await connection.query(`DO GET_LOCK(${lock}, 5)`);
    const signal = async (): Promise<void> =>
      void (await connection.query(`DO RELEASE_LOCK(${lock}), GET_LOCK(${lock}, 5)`));
    return { wakeUpAdapter: { signal, subscribe: () => undefined } };
  }
  const connections = await Promise.all(range(producers).map(connect));
  const subscribe = (listener: () => void): void =>
    connections.forEach((connection, producer) =>
      repeat(async () => {
        const lock = lockOf(producer);
        if (await valueOf(connection, `IF(GET_LOCK(${lock}, ${BLOCK_SECONDS}), RELEASE_LOCK(${lock}), 0)`)) listener();
      }),
    );
  return { wakeUpAdapter: { signal: () => undefined, subscribe } };
};

export const candidates: Record<string, Candidate> = {
  'default polling': async () => ({}),
  [`${TIGHT_MS} ms polling`]: async () => ({ pollingInterval: TIGHT_MS, adaptivePolling: false }),
  'signal table': signalTable,
  GET_LOCK: namedLocks,
};
