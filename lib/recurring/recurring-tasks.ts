import { z } from 'zod';
import type { RecurringTask } from '../config/recurring-task.js';
import type { TransactionOptions } from '../jobs/job-options.js';
import { checkName, validate } from '../jobs/validation.js';
import type { Duty } from '../maintenance/chore.js';
import type { Enqueuer } from '../queue/enqueuer.js';
import type { Database } from '../storage/database.js';
import { writeJobs } from '../storage/enqueue-store.js';
import {
  deleteAbandonedTasks,
  deleteRuntimeTask,
  readTasksInUse,
  recurringDueAt,
  RUNTIME_SOURCE,
  type TaskRow,
} from '../storage/recurring-store.js';
import { databaseTime, scalar } from '../storage/session.js';
import type { WakeUpSelector } from '../wake-up/wake-up-selector.js';
import { Declaration } from './declaration.js';
import { decodeTask, encodeTask, saveTasks } from './stored-task.js';
import { Ticker } from './ticker.js';

export interface RecurringInfo extends RecurringTask {
  key: string;
  /** `'code'` for the options, a `recurring.yml` or `@Recurring`; `'runtime'` for `upsertRecurring`. */
  source: 'code' | 'runtime';
  nextRunAt: Date;
  /** The last tick that added a job. */
  lastRunAt: Date | null;
}

/** Signalled after a change, so that every process looks at its tasks again. */
export const RECURRING_TOPIC = ':recurring';

/** Until then, an app that is only down gets its catch-up. */
const ABANDONED_AFTER_MS = 30 * 86_400_000;

const upsertOptionsSchema = z.strictObject({ manager: z.unknown().optional() });

/** The tasks in the database: declaring, changing and listing them, and the duty that fires them. */
export class RecurringTasks {
  readonly duty: Duty = {
    name: 'Firing recurring tasks',
    dueAt: () => recurringDueAt(this.declared?.staleAt(), this.ticker?.dueAt()),
    run: () => this.run(),
  };

  private declared?: Declaration;
  private ticker?: Ticker;

  constructor(
    private readonly database: Database,
    private readonly enqueuer: Enqueuer,
    private readonly wakeUp: WakeUpSelector,
  ) {}

  /** What this process registers, so that others know that its tasks are still declared. */
  get declaration(): string | null {
    return this.declared?.id ?? null;
  }

  /** Call at each start of the workers, also with no tasks, just before the process registers. */
  async declare(tasks: Record<string, RecurringTask>): Promise<void> {
    const encoded = Object.entries(tasks).map(([key, task]) => encodeTask(key, task, this.enqueuer.maxPayloadBytes));
    this.declared = encoded.length > 0 ? new Declaration(this.database, encoded) : undefined;
    const startedAt = await databaseTime(this.database.reader('worker'));
    this.ticker = new Ticker(this.database, this.enqueuer, this.declaration, startedAt);
    if (!this.declared) return;

    await this.declared.takeAll();
    await this.database.session('worker', (session) => deleteAbandonedTasks(session, ABANDONED_AFTER_MS));
    this.wakeUp.signal([RECURRING_TOPIC]);
  }

  async upsert(key: string, task: RecurringTask, options: TransactionOptions = {}): Promise<void> {
    const encoded = encodeTask(key, task, this.enqueuer.maxPayloadBytes);
    validate(upsertOptionsSchema, options, 'upsertRecurring options');
    await this.enqueuer.transact(options.manager, async (session, effects) => {
      await saveTasks(session, RUNTIME_SOURCE, [encoded]);
      effects.queues.add(RECURRING_TOPIC);
    });
  }

  /** Removes a task made at run time, and says whether there was one. */
  async remove(key: string, { manager }: TransactionOptions = {}): Promise<boolean> {
    checkName(key, 'recurring task key');
    const outcome = await this.enqueuer.transact(manager, async (session, effects) => {
      if (!(await deleteRuntimeTask(session, key))) return (await readTasksInUse(session, key))[0]?.source;
      effects.queues.add(RECURRING_TOPIC);
      return true;
    });
    if (typeof outcome === 'string' && outcome !== RUNTIME_SOURCE) {
      throw new Error(`Recurring task '${key}' is declared in code, so it would come back. Remove it there.`);
    }
    return outcome === true;
  }

  /** Tasks made at run time, and those that a live process declares, by key. */
  async list(): Promise<RecurringInfo[]> {
    return (await this.database.session('call', (session) => readTasksInUse(session))).map(toInfo);
  }

  /** Adds the task's job now, and leaves its schedule as it is. */
  async runNow(key: string): Promise<{ id: string }> {
    checkName(key, 'recurring task key');
    const reader = this.database.reader('call');
    const [[row], scheduledFor] = await Promise.all([readTasksInUse(reader, key), databaseTime(reader)]);
    if (!row) throw new Error(`There is no recurring task '${key}': it was removed, or no live process declares it.`);
    const { queue, name, data, options } = decodeTask(row);
    const job = await this.enqueuer.prepare(queue, name, data, options, { scheduledFor });
    const [stored] = await this.enqueuer.transact(undefined, (session, effects) => writeJobs(session, [job], effects));
    return { id: String(stored!.id) };
  }

  private async run(): Promise<boolean> {
    if (this.declared && (await scalar(this.database.reader('worker'), this.declared.staleAt())) !== null) {
      await this.declared.takeAbandoned();
    }
    return (await this.ticker?.fireDue()) ?? false;
  }
}

function toInfo(row: TaskRow): RecurringInfo {
  return {
    key: row.task_key,
    ...decodeTask(row),
    source: row.source === RUNTIME_SOURCE ? 'runtime' : 'code',
    nextRunAt: new Date(row.next_at),
    lastRunAt: row.last_at === null ? null : new Date(row.last_at),
  };
}
