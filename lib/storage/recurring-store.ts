import { chunksByWeight, groupBy } from '../support/collections.js';
import type { Reader, Session } from './session.js';
import { among, FOR_UPDATE, NOW, SKIP_LOCKED, type Sql, sql, table } from './sql.js';

// A task's `source` says who may fire it: any process, or those whose `declares` has the same value.

const [recurring, processes] = [table('recurring'), table('processes')];

export const RUNTIME_SOURCE = 'runtime';

const BATCH_ROWS = 500;
const BATCH_CHARACTERS = 4_000_000;

export interface TaskState {
  task_key: string;
  source: string;
  fingerprint: string;
  next_at: number;
  last_at: number | null;
}

export interface TaskRow extends TaskState {
  definition: string;
}

/** The tasks that one process may fire. */
export interface Scope {
  declaration: string | null;
  exceptFingerprints: readonly string[];
}

const STATE = sql`task_key, source, fingerprint, next_at, last_at`;

const isRuntime = sql`source = ${RUNTIME_SOURCE}`;
const isDeclaredWhere = (condition: Sql): Sql =>
  sql`source IN (SELECT declares FROM ${processes} WHERE declares IS NOT NULL AND ${condition})`;

const isInUse = sql`(${isRuntime} OR ${isDeclaredWhere(sql`expires_at > ${NOW}`)})`;

/** More patient than `isInUse`: a source keeps its tasks until its processes are pruned, and while its first registers. */
const isHeld = sql`(${isRuntime} OR declared_until > ${NOW} OR ${isDeclaredWhere(sql`1 = 1`)})`;

/** Splits rows so that no statement carries more than a few megabytes. */
export function inBatches<T>(items: readonly T[], sizeOf: (item: T) => number): T[][] {
  return chunksByWeight(items, BATCH_CHARACTERS, (item) => Math.max(sizeOf(item), BATCH_CHARACTERS / BATCH_ROWS));
}

/** One condition for each source, so that each reads the head of the index. */
function conditionsOf({ declaration, exceptFingerprints }: Scope): Sql[] {
  const except = exceptFingerprints.length > 0 ? sql`AND NOT (fingerprint ${among(exceptFingerprints)})` : sql``;
  return [RUNTIME_SOURCE, declaration].flatMap((source) => (source ? sql`source = ${source} ${except}` : []));
}

export function nextTickAt(scope: Scope): Sql {
  const [runtime, declared] = conditionsOf(scope).map(
    (condition) => sql`(SELECT next_at FROM ${recurring} WHERE ${condition} ORDER BY next_at LIMIT 1)`,
  );
  return declared ? sql`(SELECT MIN(t) FROM (SELECT ${runtime!} AS t UNION ALL SELECT ${declared}) ticks)` : runtime!;
}

/** 0 unless `source` has `owned` tasks and other sources still hold every key of `ceded`; else null. */
export function ownershipChangedAt(source: string, owned: number, ceded: readonly string[]): Sql {
  const count = (condition: Sql): Sql => sql`(SELECT COUNT(*) FROM ${recurring} WHERE ${condition})`;
  const stillCeded = count(sql`task_key ${among(ceded)} AND source <> ${source} AND ${isHeld}`);
  const anyFreed = ceded.length > 0 ? sql`OR ${stillCeded} <> ${ceded.length}` : sql``;
  return sql`(CASE WHEN ${count(sql`source = ${source}`)} <> ${owned} ${anyFreed} THEN 0 END)`;
}

/** Either may be missing: the first where nothing is declared, and both before the workers start. */
export function recurringDueAt(ownershipChanged: Sql | undefined, nextTick: Sql = sql`NULL`): Sql {
  return ownershipChanged ? sql`COALESCE(${ownershipChanged}, ${nextTick})` : nextTick;
}

/** One batch of the tasks that are due at `now`, most overdue first. It locks nothing. */
export async function readDue(reader: Reader, scope: Scope, now: number): Promise<TaskRow[]> {
  const due: { task_key: string; next_at: number; size: number }[] = [];
  for (const condition of conditionsOf(scope)) {
    const rows = await reader.rows<(typeof due)[number]>(
      sql`SELECT task_key, next_at, LENGTH(definition) AS size FROM ${recurring}
        WHERE ${condition} AND next_at <= ${now} ORDER BY next_at LIMIT ${BATCH_ROWS}`,
    );
    due.push(...rows);
  }
  due.sort((a, b) => a.next_at - b.next_at);
  const [batch] = inBatches(due, ({ size }) => size);
  if (!batch) return [];
  const rows = await reader.rows<TaskRow>(
    sql`SELECT ${STATE}, definition FROM ${recurring} WHERE task_key ${among(batch.map((row) => row.task_key))}`,
  );
  // Any of them may have been fired or taken over between the two reads.
  return rows.filter((row) => row.next_at <= now && [RUNTIME_SOURCE, scope.declaration].includes(row.source));
}

async function readStates(reader: Reader, keys: readonly string[], lock: Sql): Promise<Map<string, TaskState>> {
  const rows = await reader.rows<TaskState>(
    sql`SELECT ${STATE} FROM ${recurring} WHERE task_key ${among(keys)} ORDER BY task_key ${lock}`,
  );
  return new Map(rows.map((row) => [row.task_key, row]));
}

export function lockTasks(session: Session, keys: readonly string[]): Promise<Map<string, TaskState>> {
  return readStates(session, keys, FOR_UPDATE);
}

/** Leaves out those that another transaction has. */
export function lockFreeTasks(session: Session, keys: readonly string[]): Promise<Map<string, TaskState>> {
  return readStates(session, keys, SKIP_LOCKED);
}

export interface Holder {
  task_key: string;
  source: string;
  fingerprint: string;
  held: number;
}

export async function readHolders(reader: Reader, keys: readonly string[]): Promise<Map<string, Holder>> {
  const rows = await reader.rows<Holder>(
    sql`SELECT task_key, source, fingerprint, CASE WHEN ${isHeld} THEN 1 ELSE 0 END AS held
      FROM ${recurring} WHERE task_key ${among(keys)}`,
  );
  return new Map(rows.map((row) => [row.task_key, row]));
}

export function insertMissingTasks(session: Session, rows: readonly TaskRow[], heldUntil: number): Promise<void> {
  const values = rows.map((row) => ({ ...row, declared_until: heldUntil }));
  return session.insert('recurring', values, { key: ['task_key'], update: [] });
}

export function replaceTasks(session: Session, rows: readonly TaskRow[], heldUntil: number): Promise<void> {
  const values = rows.map((row) => ({ ...row, declared_until: heldUntil }));
  return session.upsert('recurring', ['task_key'], values);
}

export async function advanceTasks(session: Session, states: readonly TaskState[]): Promise<void> {
  for (const alike of groupBy(states, (state) => `${state.next_at} ${state.last_at}`).values()) {
    const { next_at, last_at } = alike[0]!;
    await session.execute(
      sql`UPDATE ${recurring} SET next_at = ${next_at}, last_at = ${last_at}
        WHERE task_key ${among(alike.map((state) => state.task_key))}`,
    );
  }
}

export function readTasksInUse(reader: Reader, key?: string): Promise<TaskRow[]> {
  const only = key === undefined ? sql`` : sql`AND task_key = ${key}`;
  return reader.rows<TaskRow>(
    sql`SELECT ${STATE}, definition FROM ${recurring} WHERE ${isInUse} ${only} ORDER BY task_key`,
  );
}

export async function deleteRuntimeTask(session: Session, key: string): Promise<boolean> {
  return (await session.execute(sql`DELETE FROM ${recurring} WHERE task_key = ${key} AND ${isRuntime}`)) > 0;
}

/** Deletes tasks that nothing declares and whose tick has been overdue for `overdueMs`. */
export async function deleteAbandonedTasks(session: Session, overdueMs: number): Promise<void> {
  const isAbandoned = sql`next_at < ${NOW} - ${overdueMs} AND NOT ${isHeld}`;
  // Read first, so that a boot with nothing to delete takes no lock.
  const rows = await session.rows<{ task_key: string }>(sql`SELECT task_key FROM ${recurring} WHERE ${isAbandoned}`);
  if (rows.length === 0) return;
  await session.execute(
    sql`DELETE FROM ${recurring} WHERE task_key ${among(rows.map((row) => row.task_key))} AND ${isAbandoned}`,
  );
}
