import { type Claim, parseIds, readClaims } from './claim-store.js';
import type { Database } from './database.js';
import type { Reader } from './session.js';
import { among, join, NOW, raw, type Sql, sql, table } from './sql.js';

const [processes, claims, slots] = [table('processes'), table('claims'), table('slots')];

/** A claim's token starts with its process's id, which has this length. */
export const PROCESS_ID_LENGTH = 16;

export interface ProcessIdentity {
  id: string;
  hostname: string;
  pid: number;
  /** A hash of the recurring tasks in its code, if it has any. */
  declares: string | null;
  /** For each queue, the job names that it handles; null for every name. */
  handles: { queue: string; names: readonly string[] | null }[];
}

export interface Vitals<Status> {
  aliveThreshold: number;
  /** The transport that it hears signals on. */
  listening: string | null;
  status: Status;
}

export interface ProcessRecord<Status> extends Omit<ProcessIdentity, 'declares'> {
  startedAt: Date;
  heartbeatAt: Date;
  /** False once it has been silent for longer than its threshold. */
  alive: boolean;
  listening: string | null;
  status: Status;
}

export async function registerProcess(
  database: Database,
  { id, hostname, pid, declares, handles }: ProcessIdentity,
  vitals: Vitals<unknown>,
): Promise<void> {
  await database.transaction('heartbeat', async (session) => {
    // An earlier try may have committed without an answer.
    await session.execute(sql`DELETE FROM ${processes} WHERE id = ${id}`);
    await session.execute(
      sql`INSERT INTO ${processes} (id, started_at, heartbeat_at, expires_at, hostname, pid, declares, listening, handles, status)
        VALUES (${id}, ${NOW}, ${NOW}, ${NOW} + ${Math.ceil(vitals.aliveThreshold)}, ${hostname}, ${pid}, ${declares}, ${vitals.listening},
          ${JSON.stringify(handles)}, ${JSON.stringify(vitals.status)})`,
    );
  });
}

export async function deregisterProcess(database: Database, id: string): Promise<void> {
  await database.query('worker', sql`DELETE FROM ${processes} WHERE id = ${id}`);
}

/** Whether a process has been registered, without a break, since `time`. */
export async function isRegisteredSince(reader: Reader, id: string, time: number): Promise<boolean> {
  return (await reader.rows(sql`SELECT 1 FROM ${processes} WHERE id = ${id} AND started_at <= ${time}`)).length > 0;
}

export interface Beat {
  registered: boolean;
  /** The jobs that the database says this process holds. */
  claims: { token: string; ids: number[] }[];
  /** The concurrency slots that it keeps for jobs whose outcomes are recorded. */
  lingering: { token: string; ids: number[] }[];
  /** For each of the times asked about, the milliseconds until it. */
  dueIn: (number | null)[];
}

/** One round trip says "alive", and brings back everything that an idle process has to watch. */
export async function beat(
  database: Database,
  id: string,
  vitals: Vitals<unknown>,
  dueAts: readonly Sql[],
): Promise<Beat> {
  const rows = await database.query<{ kind: string; token: string; job_ids: string; amount: number | null }>(
    'heartbeat',
    sql`UPDATE ${processes} SET heartbeat_at = ${NOW}, expires_at = ${NOW} + ${Math.ceil(vitals.aliveThreshold)},
      listening = ${vitals.listening}, status = ${JSON.stringify(vitals.status)} WHERE id = ${id}`,
    join(
      [
        sql`SELECT 'claim' AS kind, token, job_ids, 0 AS amount FROM ${claims} WHERE process_id = ${id}`,
        sql`SELECT 'slot', lingering, '', job_id FROM ${slots} WHERE lingering IS NOT NULL AND ${ownerOfSlot} = ${id}`,
        sql`SELECT 'self', id, '', 0 FROM ${processes} WHERE id = ${id}`,
        ...dueAts.map((dueAt, index) => sql`SELECT '${raw(String(index))}', NULL, '', ${dueAt} - ${NOW}`),
      ],
      ' UNION ALL ',
    ),
  );
  const ofKind = (kind: string): typeof rows => rows.filter((row) => row.kind === kind);
  return {
    registered: ofKind('self').length > 0,
    claims: ofKind('claim').map(({ token, job_ids }) => ({ token, ids: parseIds(job_ids) })),
    lingering: ofKind('slot').map(({ token, amount }) => ({ token, ids: [amount!] })),
    dueIn: dueAts.map((_, index) => ofKind(String(index))[0]!.amount),
  };
}

const ownerOfSlot = sql`SUBSTR(lingering, 1, ${raw(String(PROCESS_ID_LENGTH))})`;
const isGone = (processId: Sql): Sql => sql`(SELECT 1 FROM ${processes} p WHERE p.id = ${processId}) IS NULL`;
const isOrphanedClaim = isGone(sql`process_id`);
export const isOrphanedSlot = sql`lingering IS NOT NULL AND ${isGone(ownerOfSlot)}`;

export const recoveryDueAt = (self: string): Sql =>
  sql`COALESCE(
    (SELECT 0 FROM ${claims} WHERE ${isOrphanedClaim} LIMIT 1),
    (SELECT 0 FROM ${slots} WHERE ${isOrphanedSlot} LIMIT 1),
    (SELECT MIN(expires_at) FROM ${processes} WHERE id <> ${self}))`;

/** Deletes the rows of silent processes, which stops their claiming and leaves their claims orphaned. */
export async function pruneSilentProcesses(database: Database, self: string): Promise<void> {
  await database.query('worker', sql`DELETE FROM ${processes} WHERE expires_at <= ${NOW} AND id <> ${self}`);
}

/** For a supervisor that has seen its child die. */
export async function pruneProcess(database: Database, hostname: string, pid: number): Promise<void> {
  await database.query('worker', sql`DELETE FROM ${processes} WHERE hostname = ${hostname} AND pid = ${pid}`);
}

export function readOrphanedClaims(reader: Reader): Promise<Claim[]> {
  return readClaims(reader, isOrphanedClaim);
}

export async function readTrials(reader: Reader, ids: readonly number[]): Promise<Map<number, number>> {
  const rows = await reader.rows<{ id: number; trials: number }>(
    sql`SELECT id, trials FROM ${table('details')} WHERE id ${among(ids)}`,
  );
  return new Map(rows.map(({ id, trials }) => [id, trials]));
}

/** The transports that live processes hear signals on. */
export async function readListening(reader: Reader): Promise<string[]> {
  const rows = await reader.rows<{ listening: string }>(
    sql`SELECT DISTINCT listening FROM ${processes} WHERE listening IS NOT NULL AND expires_at > ${NOW}`,
  );
  return rows.map(({ listening }) => listening);
}

interface ProcessRow {
  id: string;
  started_at: number;
  heartbeat_at: number;
  time_left: number;
  hostname: string;
  pid: number;
  listening: string | null;
  handles: string;
  status: string;
}

export async function readProcesses<Status>(reader: Reader): Promise<ProcessRecord<Status>[]> {
  const rows = await reader.rows<ProcessRow>(
    sql`SELECT id, started_at, heartbeat_at, expires_at - ${NOW} AS time_left, hostname, pid, listening, handles, status FROM ${processes} ORDER BY started_at`,
  );
  return rows.map(({ started_at, heartbeat_at, time_left, handles, status, ...process }) => ({
    ...process,
    startedAt: new Date(started_at),
    heartbeatAt: new Date(heartbeat_at),
    alive: time_left > 0,
    handles: JSON.parse(handles) as ProcessIdentity['handles'],
    status: JSON.parse(status) as Status,
  }));
}
