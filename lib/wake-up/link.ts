import { randomUUID } from 'node:crypto';
import { LISTENER_NAME, PROBE_NAME, type Notice, type NoticeSession } from '../storage/notifications.js';
import { DeadlineError } from '../support/deadline.js';
import type { SignalFormat } from './signal-format.js';
import { inTime, timings } from './timings.js';
import type { Transport } from './transport.js';

/** The server took the probe's message and never delivered it: the mark of a transaction pooler. */
export class UndeliveredError extends Error {}

export interface LinkEvents {
  signal(payload: string): void;
  /** The link passed its probe and has now failed, and closed itself. */
  lost(error: unknown): void;
}

/** One use of a transport: proved by a probe, then checked until it fails or is closed. */
export class Link {
  /** The probe's delivery time. */
  floorMs?: number;
  /** Whether it hears the work channel. A process that only enqueues keeps no listener. */
  listening = false;
  private readonly ended = new AbortController();
  private listener?: NoticeSession;
  private heard?: (notice: Notice) => void;
  private nextCheck?: NodeJS.Timeout;
  private checkIsDue = false;

  constructor(
    readonly transport: Transport,
    private readonly format: SignalFormat,
    private readonly events: LinkEvents,
    /** With no listener to check, leave an idle server alone until someone asks. */
    private readonly quietWhenIdle: boolean,
  ) {}

  /**
   * Proves that a message from another connection reaches an idle listener. A pooler can deliver to a listener that
   * notifies itself or has a query in flight, so this one does neither.
   */
  async probe(keepListening: () => boolean): Promise<void> {
    let sender: NoticeSession | undefined;
    let undelivered = false;
    const deliver = async (): Promise<number> => {
      const { notifications, listenUrl } = this.transport;
      const lost = (error: unknown): void => void (this.listener && this.fail(error));
      const listener = notifications.session(LISTENER_NAME, { notice: (notice) => this.hear(notice), lost }, listenUrl);
      this.listener = listener;
      const senderLost = (error: unknown): void => void (sender && this.fail(error));
      sender = notifications.session(PROBE_NAME, { notice: () => {}, lost: senderLost });
      await Promise.all([listener.connect().then(() => listener.listen(this.format.probeChannel)), sender.connect()]);

      const token = this.token();
      const sentAt = performance.now();
      const arrival = this.next(({ payload }) => payload === token.payload).then(() => performance.now());
      await sender.send(token);
      undelivered = true;
      const arrivedAt = await arrival;
      undelivered = false;

      if (keepListening()) await listener.listen(this.format.workChannel).then(() => (this.listening = true));
      return arrivedAt - sentAt;
    };

    try {
      this.floorMs = Math.ceil((await inTime(deliver(), this.ended.signal)) * 100) / 100;
    } catch (error) {
      this.close();
      if (!undelivered || !(error instanceof DeadlineError)) throw error;
      throw new UndeliveredError(`a probe message was sent but did not arrive within ${timings.deadline} ms`);
    } finally {
      const used = sender;
      sender = undefined;
      used?.close();
    }
    if (!this.listening || !keepListening()) this.stopListening();
    this.scheduleCheck();
  }

  /** Checks ahead of time, unless a check is running. */
  checkNow(): void {
    if (this.nextCheck) void this.check();
  }

  async checkIfDue(): Promise<void> {
    if (this.checkIsDue) await this.check();
  }

  stopListening(): void {
    const listener = this.listener;
    this.listener = undefined;
    this.listening = false;
    listener?.close();
    // Ends a check that is waiting for this listener.
    this.heard?.({ channel: '', payload: '' });
  }

  close(error: unknown = new Error('closed')): void {
    this.ended.abort(error);
    clearTimeout(this.nextCheck);
    this.nextCheck = undefined;
    this.stopListening();
  }

  /** A half-open socket raises no error, so only a message that arrives shows that the listener is alive. */
  private async check(): Promise<void> {
    clearTimeout(this.nextCheck);
    this.nextCheck = undefined;
    this.checkIsDue = false;
    const arrival = this.listening && this.next(() => true);
    const sent = this.transport.notifications.send(this.token(), timings.deadline);
    let sendError: unknown;
    sent.catch((error: unknown) => (sendError = error));
    try {
      await inTime(arrival || sent, this.ended.signal);
      this.scheduleCheck();
    } catch (error) {
      this.fail(sendError ?? error);
    }
  }

  private scheduleCheck(): void {
    if (this.ended.signal.aborted) return;
    const due = (): void => {
      this.checkIsDue = true;
      if (this.listening || !this.quietWhenIdle) void this.check();
    };
    this.nextCheck = setTimeout(due, timings.checkEvery).unref();
  }

  private token(): Notice {
    return { channel: this.format.probeChannel, payload: randomUUID() };
  }

  private next(matches: (notice: Notice) => boolean): Promise<void> {
    return new Promise((resolve) => {
      this.heard = (notice) => {
        if (!matches(notice)) return;
        this.heard = undefined;
        resolve();
      };
    });
  }

  private hear(notice: Notice): void {
    this.heard?.(notice);
    if (notice.channel === this.format.workChannel) this.events.signal(notice.payload);
  }

  private fail(error: unknown): void {
    if (this.ended.signal.aborted) return;
    this.close(error);
    if (this.floorMs !== undefined) this.events.lost(error);
  }
}
