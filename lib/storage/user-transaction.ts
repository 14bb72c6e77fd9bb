import { setImmediate as nextTurn } from 'node:timers/promises';
import type { QueryRunner } from 'typeorm';
import type { Connection } from './dialect.js';
import { sql } from './sql.js';
import { Turns } from './turns.js';

const lines = new WeakMap<QueryRunner, { turns: Turns; query: QueryRunner['query'] }>();

/**
 * Runs `work` while the runner's other statements wait. In between ours, a COMMIT or ROLLBACK would leave half a job,
 * and a write of the user's would be undone with our savepoint.
 */
export async function aloneOn<T>(runner: QueryRunner, work: () => Promise<T>): Promise<T> {
  if (!lines.has(runner)) {
    lines.set(runner, { turns: new Turns(), query: runner.query });
    runner.query = queryInTurn.bind(null, runner, runner.query) as QueryRunner['query'];
  }
  return inTurn(runner, () => (runner.isTransactionActive ? work() : Promise.reject(transactionEnded())));
}

async function inTurn<T>(runner: QueryRunner, work: () => Promise<T>): Promise<T> {
  const { turns, query } = lines.get(runner)!;
  await turns.take();
  try {
    return await work();
  } finally {
    turns.pass();
    if (turns.idle) {
      lines.delete(runner);
      runner.query = query;
    }
  }
}

async function queryInTurn(runner: QueryRunner, query: QueryRunner['query'], ...given: unknown[]): Promise<unknown> {
  const start = (): Promise<unknown> => Reflect.apply(query, runner, given) as Promise<unknown>;
  if (!lines.has(runner)) return start();
  let answer!: Promise<unknown>;
  // The turn lasts only until the statement is sent, since a subscriber may query again before it is answered.
  await inTurn(runner, () => Promise.race([(answer = start()), nextTurn()]));
  return answer;
}

/** For databases where a failed statement leaves the transaction, and the writes before it, alive. */
export async function withinSavepoint<T>(
  connection: Connection,
  work: (connection: Connection) => Promise<T>,
): Promise<T> {
  await connection.run(sql`SAVEPOINT solid_queue`);
  try {
    return await work(connection);
  } catch (error) {
    // A deadlock rolls back the whole transaction, and the savepoint with it.
    await connection.run(sql`ROLLBACK TO SAVEPOINT solid_queue`).catch(() => undefined);
    throw error;
  } finally {
    await connection.run(sql`RELEASE SAVEPOINT solid_queue`).catch(() => undefined);
  }
}

export function transactionEnded(): Error {
  return new Error("The manager's transaction ended before the queue could write in it. Await the call inside it.");
}
