import type { SolidQueueEvents } from '../jobs/events.js';
import type { Database } from '../storage/database.js';
import { millisecondsUntil } from '../storage/session.js';
import type { Sql } from '../storage/sql.js';
import { Bell } from '../support/bell.js';
import { Outage } from '../support/outage.js';

/** Upkeep that any process with workers may do, with no leader. */
export interface Duty {
  /** For logs, as the subject of "… failed". */
  readonly name: string;
  /** A scalar SQL expression: when the duty is next due, on the database's clock, or null. It rides in each heartbeat. */
  dueAt(): Sql;
  /** Does one bounded batch, and says whether it got anywhere. */
  run(): Promise<boolean>;
}

/** How long to leave work that is due but that another process has locked. */
const STALLED_WAIT_MS = 250;

/** Runs a duty whenever it is due. An idle chore makes no query: the heartbeat wakes it. */
export class Chore {
  private readonly bell = new Bell();
  private readonly outage: Outage;
  private alarmAt = Infinity;
  private running?: Promise<void>;
  private stopping = false;

  /** Times further off than `horizonMs` are left for a later heartbeat to report. */
  constructor(
    readonly duty: Duty,
    private readonly database: Database,
    private readonly events: SolidQueueEvents,
    private readonly horizonMs: number,
  ) {
    this.outage = new Outage(duty.name);
  }

  start(): void {
    this.running = this.loop();
  }

  wake(inMs: number | null = 0): void {
    if (inMs === null || inMs > this.horizonMs || performance.now() + inMs >= this.alarmAt) return;
    this.alarmAt = performance.now() + inMs;
    this.bell.ring();
  }

  async stop(): Promise<void> {
    this.stopping = true;
    this.bell.ring();
    await this.running;
  }

  private async loop(): Promise<void> {
    while (!this.stopping) {
      const wait = this.alarmAt - performance.now();
      if (wait > 0) await this.bell.wait(wait);
      else await this.runIfDue();
    }
  }

  private async runIfDue(): Promise<void> {
    this.alarmAt = Infinity;
    try {
      const dueIn = await millisecondsUntil(this.database.reader('worker'), this.duty.dueAt());
      if (dueIn === null || dueIn > 0) this.wake(dueIn);
      else this.wake((await this.duty.run()) ? 0 : STALLED_WAIT_MS);
      this.outage.succeeded();
    } catch (error) {
      this.events.publishError(error);
      this.wake(this.outage.failed(error));
    }
  }
}
