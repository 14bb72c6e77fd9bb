import type { RecurringTask } from '../config/recurring-task.js';
import { latestTick, parseSchedule, type Schedule } from '../config/schedule.js';
import type { Enqueuer } from '../queue/enqueuer.js';
import type { Database } from '../storage/database.js';
import { laneFor } from '../storage/dialect.js';
import { Effects } from '../storage/placement.js';
import { writeJobs } from '../storage/enqueue-store.js';
import {
  advanceTasks,
  lockFreeTasks,
  nextTickAt,
  readDue,
  type Scope,
  type TaskRow,
  type TaskState,
} from '../storage/recurring-store.js';
import { databaseTime } from '../storage/session.js';
import type { Sql } from '../storage/sql.js';
import type { NewJob } from '../storage/stored-job.js';
import { log } from '../support/log.js';
import { decodeTask } from './stored-task.js';

/** With `catchUp: 'none'`, a tick later than this was missed, even by a process that was up. */
const MAX_LATENESS_MS = 60_000;
/** How long a process leaves a tick from before its start to those that were up, before calling it missed. */
const COURTESY_MS = 1000;

/** What a due task becomes, provided that its row is still `from` once it is locked. */
interface Tick {
  from: TaskState;
  to: TaskState;
  job?: NewJob;
}

/** Turns due ticks into jobs. A job is written in the transaction that advances its task, so there is one a tick. */
export class Ticker {
  /** Tasks that a newer release or newer time zone data wrote. They are left to processes that can read them. */
  private readonly unreadable: string[] = [];

  constructor(
    private readonly database: Database,
    private readonly enqueuer: Enqueuer,
    private readonly declaration: string | null,
    /** On the database's clock. */
    private readonly startedAt: number,
  ) {}

  dueAt(): Sql {
    return nextTickAt(this.scope);
  }

  /** Fires one batch, and says whether any task advanced. */
  async fireDue(): Promise<boolean> {
    const reader = this.database.reader('worker');
    const now = await databaseTime(reader);
    // Users' hooks run here, before any lock is taken.
    const planned = await Promise.all((await readDue(reader, this.scope, now)).map((row) => this.plan(row, now)));
    const ticks = planned.filter((tick) => tick !== undefined);
    if (ticks.length === 0) return false;

    const lane = laneFor(
      ticks.flatMap(({ job }) => job ?? []),
      'worker',
    );
    const { effects, advanced } = await this.database.transaction(lane, async (session) => {
      const states = await lockFreeTasks(
        session,
        ticks.map(({ from }) => from.task_key),
      );
      const won = ticks.filter(({ from }) => isUnchanged(from, states.get(from.task_key)));
      const effects = new Effects();
      await writeJobs(
        session,
        won.flatMap(({ job }) => job ?? []),
        effects,
      );
      await advanceTasks(
        session,
        won.map(({ to }) => to),
      );
      return { effects, advanced: won.length };
    });
    this.enqueuer.followUp.after(effects);
    return advanced > 0;
  }

  private get scope(): Scope {
    return { declaration: this.declaration, exceptFingerprints: this.unreadable };
  }

  private async plan(row: TaskRow, now: number): Promise<Tick | undefined> {
    const task = decodeTask(row);
    const schedule = this.scheduleOf(row, task);
    if (!schedule) return undefined;

    const time = latestTick(schedule, row.next_at, now);
    const isMissed = task.catchUp === 'none' && (time < this.startedAt || now - time > MAX_LATENESS_MS);
    if (isMissed && now - time < COURTESY_MS) return undefined;
    const job = isMissed ? undefined : await this.prepare(row.task_key, task, time);
    return { from: row, to: { ...row, next_at: schedule.next(now), last_at: job ? time : row.last_at }, job };
  }

  private scheduleOf(row: TaskRow, task: RecurringTask): Schedule | undefined {
    try {
      return parseSchedule(task.schedule, task.timeZone);
    } catch (error) {
      this.unreadable.push(row.fingerprint);
      log.error(
        'recurring.unreadable',
        `this process cannot fire '${row.task_key}': expected ${(error as Error).message}`,
      );
      return undefined;
    }
  }

  /** A job that is refused costs its own tick, and holds up no other task. */
  private async prepare(key: string, task: RecurringTask, time: number): Promise<NewJob | undefined> {
    try {
      return await this.enqueuer.prepare(task.queue, task.name, task.data, task.options, { scheduledFor: time });
    } catch (error) {
      // A hook's message may quote job data, so only the error's class is logged.
      const cause = `${Object(error).name ?? 'a throw'}, from the onEnqueue hook or a limit on the job`;
      log.error('recurring.refused', `'${key}' added no job for ${new Date(time).toISOString()}: ${cause}`);
      return undefined;
    }
  }
}

function isUnchanged(before: TaskState, after: TaskState | undefined): boolean {
  return after?.next_at === before.next_at && after.fingerprint === before.fingerprint;
}
