import type { Settings } from '../config/settings.js';
import type { SolidQueueEvents } from '../jobs/events.js';
import type { Database } from '../storage/database.js';
import { type Beat, beat, type ProcessIdentity, registerProcess, type Vitals } from '../storage/process-store.js';
import { Bell } from '../support/bell.js';
import { log } from '../support/log.js';
import { Outage } from '../support/outage.js';
import type { Chore } from './chore.js';

/** The process that a heartbeat speaks for. */
interface Beating {
  identity: ProcessIdentity;
  vitals(): Vitals<unknown>;
  /** Called each time the process has been registered, and so may claim. */
  registered(): void;
  /** Called before each beat; the function that it returns gets that beat's answer. */
  audit(): (beat: Beat) => void;
}

/** Says that this process is alive, and wakes the chores that are due. It is an idle process's only upkeep. */
export class Heartbeat {
  readonly chores: Chore[] = [];
  /** When the beat under way began. */
  beatingSince: number | undefined;
  private readonly bell = new Bell();
  private readonly outage: Outage;
  private isRegistered = false;
  private lastBeatAt = -Infinity;
  private unbrokenSince = Infinity;
  private running?: Promise<void>;
  private stopping = false;

  constructor(
    private readonly database: Database,
    private readonly events: SolidQueueEvents,
    private readonly settings: Pick<Settings, 'heartbeatInterval' | 'aliveThreshold'>,
    private readonly process: Beating,
  ) {
    this.outage = new Outage('The heartbeat', Math.min(settings.heartbeatInterval, 2000));
  }

  /** Resolves after the first try, whether or not the database answered. */
  async start(): Promise<void> {
    for (const chore of this.chores) chore.start();
    const firstTry = this.tryBeat();
    this.running = firstTry.then((waitMs) => this.loop(waitMs));
    await firstTry;
  }

  beatNow(): void {
    this.bell.ring();
  }

  /** Whether the database has been in reach for long enough that every live process has had time to be heard. */
  canJudgeOthers(): boolean {
    const now = performance.now();
    return (
      now - this.lastBeatAt < this.longestGap() &&
      now - this.unbrokenSince >= Math.min(2 * this.settings.heartbeatInterval, this.settings.aliveThreshold)
    );
  }

  async stop(): Promise<void> {
    this.stopping = true;
    this.bell.ring();
    await this.running;
  }

  private async loop(firstWaitMs: number): Promise<void> {
    await this.bell.wait(firstWaitMs);
    while (!this.stopping) await this.bell.wait(await this.tryBeat());
  }

  /** Returns how long to wait before the next. */
  private async tryBeat(): Promise<number> {
    this.beatingSince = performance.now();
    try {
      await this.beat();
      this.outage.succeeded();
      return this.isRegistered ? this.settings.heartbeatInterval : 0;
    } catch (error) {
      this.unbrokenSince = Infinity;
      if (this.stopping) return 0;
      this.events.publishError(error);
      return this.outage.failed(error);
    } finally {
      this.beatingSince = undefined;
    }
  }

  private async beat(): Promise<void> {
    const { database, process } = this;
    if (!this.isRegistered) {
      await registerProcess(database, process.identity, process.vitals());
      this.isRegistered = true;
      process.registered();
    }
    const finishAudit = process.audit();
    const answer = await beat(
      database,
      process.identity.id,
      process.vitals(),
      this.chores.map(({ duty }) => duty.dueAt()),
    );
    const now = performance.now();
    const silentMs = now - this.lastBeatAt;
    if (silentMs > this.longestGap() || this.unbrokenSince === Infinity) this.unbrokenSince = now;
    this.lastBeatAt = now;
    this.isRegistered = answer.registered;
    if (!answer.registered) {
      log.warn(
        'process.pruned',
        `This process was taken for dead after ${Math.round(silentMs)} ms without a heartbeat, and registers again. ` +
          'Most likely a handler blocked the event loop, or the process was suspended or cut off from the database.',
      );
    }
    this.chores.forEach((chore, index) => chore.wake(answer.dueIn[index]));
    finishAudit(answer);
  }

  /** A longer gap between two beats means that this process, or the database, was away. */
  private longestGap(): number {
    return (this.settings.heartbeatInterval + this.settings.aliveThreshold) / 2;
  }
}
