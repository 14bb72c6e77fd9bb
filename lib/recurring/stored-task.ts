import { hash } from 'node:crypto';
import { type RecurringTask, recurringTaskSchema } from '../config/recurring-task.js';
import { parseSchedule, type Schedule } from '../config/schedule.js';
import { encodeJson } from '../jobs/json.js';
import { checkName, validate } from '../jobs/validation.js';
import {
  insertMissingTasks,
  lockTasks,
  replaceTasks,
  type TaskRow,
  type TaskState,
} from '../storage/recurring-store.js';
import { databaseTime, type Session } from '../storage/session.js';

/** A checked task, in the form that it is stored in. */
export interface EncodedTask {
  key: string;
  definition: string;
  /** A digest of when it fires, then one of the whole definition. */
  fingerprint: string;
  schedule: Schedule;
}

const DIGEST_LENGTH = 16;

export const digest = (text: string): string => hash('sha256', text).slice(0, DIGEST_LENGTH);

export function encodeTask(key: string, given: RecurringTask, maxPayloadBytes: number): EncodedTask {
  const subject = `recurring task '${checkName(key, 'recurring task key')}'`;
  const task = validate(recurringTaskSchema, given, subject);
  encodeJson(task.data, `The data of ${subject}`, maxPayloadBytes, 'maxPayloadBytes');
  encodeJson(task.options?.metadata, `The metadata of ${subject}`, maxPayloadBytes, 'maxPayloadBytes');
  const definition = JSON.stringify(task);
  return {
    key,
    definition,
    fingerprint: digest(`${task.schedule}\n${task.timeZone ?? 'UTC'}`) + digest(definition),
    schedule: parseSchedule(task.schedule, task.timeZone),
  };
}

export function decodeTask(row: TaskRow): RecurringTask {
  return JSON.parse(row.definition) as RecurringTask;
}

function toRow(task: EncodedTask, source: string, now: number, stored?: TaskState): TaskRow {
  const last_at = stored?.last_at ?? null;
  // A tick that was missed is still owed, unless the schedule itself has changed.
  const firesAsBefore = stored?.fingerprint.startsWith(task.fingerprint.slice(0, DIGEST_LENGTH));
  const next_at = firesAsBefore ? stored!.next_at : task.schedule.next(Math.max(now, last_at ?? 0));
  return { task_key: task.key, source, fingerprint: task.fingerprint, definition: task.definition, next_at, last_at };
}

interface Takeover {
  mayReplace?: (stored: TaskState) => boolean;
  /** How long the tasks stay with their source although no registered process declares it. */
  graceMs?: number;
}

/** Stores tasks for `source`, inside a transaction. */
export async function saveTasks(
  session: Session,
  source: string,
  tasks: readonly EncodedTask[],
  { mayReplace = () => true, graceMs = 0 }: Takeover = {},
): Promise<void> {
  const now = await databaseTime(session);
  const heldUntil = now + graceMs;
  // Only a row that exists can be locked.
  await insertMissingTasks(
    session,
    tasks.map((task) => toRow(task, source, now)),
    heldUntil,
  );
  const states = await lockTasks(
    session,
    tasks.map(({ key }) => key),
  );
  const changed = tasks.flatMap((task) => {
    const stored = states.get(task.key);
    const isCurrent = stored?.source === source && stored.fingerprint === task.fingerprint;
    return isCurrent || (stored && !mayReplace(stored)) ? [] : toRow(task, source, now, stored);
  });
  await replaceTasks(session, changed, heldUntil);
}
