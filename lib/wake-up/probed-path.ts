import type { Notice } from '../storage/notifications.js';
import { Bell } from '../support/bell.js';
import { Link, type LinkEvents } from './link.js';
import { capabilityOf, databaseUnreachable, failed, missing, type Setback } from './setback.js';
import { SignalFormat } from './signal-format.js';
import { inTime, retryDelay, timings } from './timings.js';
import type { Candidate, Transport, WakeUpHost } from './transport.js';
import type { PathEvents, PathState, WakeUpPath } from './wake-up-path.js';

/** What the candidates came to in this environment. */
interface Choices {
  format: SignalFormat;
  /** Best first. */
  transports: Transport[];
  absent: Setback[];
  /** The transport that is the queue's own database. */
  database: Transport | undefined;
}

/** Uses the first candidate that passes its probe, and keeps trying those ahead of it. */
export class ProbedPath implements WakeUpPath {
  state: PathState | undefined;
  private choices?: Choices;
  private loading?: Promise<Choices>;
  private link?: Link;
  private probing?: Link;
  private readonly setbacks = new Map<Transport, Setback>();
  private readonly proved = new Set<Transport>();
  private wanted = false;
  private signalLost = false;
  private firstSelection?: Promise<void>;
  private retry?: NodeJS.Timeout;
  private retryIsDue = false;
  private failuresInARow = 0;
  private readonly bell = new Bell();
  private readonly closed = new AbortController();

  constructor(
    private readonly candidates: Candidate[],
    private readonly host: WakeUpHost,
    private readonly events: PathEvents,
  ) {}

  async ready(): Promise<void> {
    await (this.firstSelection ??= new Promise((selected) => void this.run(selected)));
    if (this.closed.signal.aborted) return;
    this.retryIfDue();
    await this.link?.checkIfDue();
  }

  async send(queues: string[]): Promise<boolean> {
    const choices = this.choices ?? (await this.load().catch(() => undefined));
    if (this.closed.signal.aborted) return false;
    const sends = this.senders().map(({ notifications }) =>
      inTime(notifications.send(choices!.format.encode(queues), timings.deadline), this.closed.signal),
    );
    const results = await Promise.allSettled(sends);
    if (choices && results.every(({ status }) => status === 'fulfilled')) return true;
    this.signalLost = true;
    this.link?.checkNow();
    return false;
  }

  notice(queues: string[]): Notice | undefined {
    const [sender, another] = this.senders();
    return sender && !another && sender === this.choices?.database ? this.choices.format.encode(queues) : undefined;
  }

  listen(wanted: boolean): void {
    this.wanted = wanted;
    if (!this.link) return this.retryIfDue();
    if (!wanted) {
      this.link.stopListening();
      this.report();
    } else if (!this.link.listening) {
      this.bell.ring();
    }
  }

  async close(): Promise<void> {
    this.closed.abort(new Error('closed'));
    clearTimeout(this.retry);
    this.bell.ring();
    this.probing?.close();
    this.link?.close();
    for (const transport of this.choices?.transports ?? []) transport.close?.();
  }

  /**
   * Sending does not depend on the probe: behind a pooler NOTIFY works although LISTEN does not. Until the first
   * selection ends nobody knows where workers listen, so signals go everywhere rather than wait.
   */
  private senders(): Transport[] {
    if (this.link) return [this.link.transport];
    const transports = this.choices?.transports ?? [];
    return this.state ? transports.slice(-1) : transports;
  }

  private async run(selected: () => void): Promise<void> {
    while (!this.closed.signal.aborted) {
      try {
        await this.select(this.choices ?? (await this.load()));
      } catch (error) {
        this.report([databaseUnreachable(error)]);
      }
      selected();
      if (this.link && this.wanted && !this.link.listening) continue;
      const onTheBest = this.choices && this.link?.transport === this.choices.transports[0];
      this.failuresInARow = onTheBest ? 0 : this.failuresInARow + 1;
      if (!onTheBest) this.retryIn(retryDelay(this.failuresInARow));
      await this.bell.wait();
    }
    selected();
  }

  private load(): Promise<Choices> {
    const load = async (): Promise<Choices> => {
      const environment = await inTime(this.host.environment(), this.closed.signal);
      const found = this.candidates.map((candidate) => candidate(environment));
      const transports = found.filter((each) => 'adapter' in each);
      return (this.choices = {
        format: new SignalFormat(environment.namespace),
        transports,
        absent: found.filter((each) => 'missing' in each).map(missing),
        database: transports.find(({ notifications }) => notifications === environment.notifications),
      });
    };
    return (this.loading ??= load().finally(() => (this.loading = undefined)));
  }

  private async select({ transports, format }: Choices): Promise<void> {
    const before = this.link;
    for (const transport of transports) {
      if (this.closed.signal.aborted) return;
      const inUse = this.link?.transport === transport && this.link.listening === this.wanted;
      if (inUse || (await this.adopt(transport, format))) break;
    }
    const first = !this.state;
    this.report();
    // Whatever was signalled while nobody listened, or could not be sent, is made up for.
    if (this.link !== before) this.events.wake();
    if (this.signalLost && (first || this.link !== before)) {
      this.signalLost = false;
      void this.send([]);
    }
  }

  private async adopt(transport: Transport, format: SignalFormat): Promise<boolean> {
    const events: LinkEvents = {
      signal: (payload) => {
        const queues = format.decode(payload);
        if (queues !== 'echo') this.events.wake(queues === 'all' ? undefined : queues);
      },
      lost: (error) => {
        this.drop(transport, error);
        this.report();
        this.retryIn(timings.retryAfterLoss);
      },
    };
    const link = new Link(transport, format, events, transport === this.choices?.database);
    try {
      await (this.probing = link).probe(() => this.wanted);
    } catch (error) {
      this.drop(transport, error);
      return false;
    }
    this.link?.close();
    this.link = link;
    this.proved.add(transport);
    return true;
  }

  private drop(transport: Transport, error: unknown): void {
    this.setbacks.set(transport, failed(transport, error, this.proved.has(transport)));
    if (this.link?.transport !== transport) return;
    this.link.close();
    this.link = undefined;
  }

  private retryIn(ms: number): void {
    clearTimeout(this.retry);
    if (this.closed.signal.aborted) return;
    const due = (): void => {
      this.retryIsDue = true;
      // Behind a pooler, a process with no workers has nothing to gain from a probe until someone asks.
      if (this.wanted || this.state?.degraded) this.retryIfDue();
    };
    this.retry = setTimeout(due, ms).unref();
  }

  private retryIfDue(): void {
    if (this.retryIsDue) this.bell.ring();
    this.retryIsDue = false;
  }

  /** Why nothing better than the present link is in use. */
  private obstacles(): Setback[] {
    const { transports = [], absent = [] } = this.choices ?? {};
    const ahead = this.link ? transports.slice(0, transports.indexOf(this.link.transport)) : transports;
    const failures = ahead.flatMap((transport) => this.setbacks.get(transport) ?? []);
    return transports.length > 0 ? failures : absent;
  }

  private report(setbacks: Setback[] = this.obstacles()): void {
    if (this.closed.signal.aborted) return;
    const { link } = this;
    this.state = {
      capability: capabilityOf(link, setbacks),
      degraded: setbacks.some(({ shouldWork }) => shouldWork),
      sendsOn: (link?.transport ?? this.choices?.transports.at(-1))?.adapter,
      hearsOn: link?.listening ? link.transport.adapter : undefined,
    };
    this.events.updated();
  }
}
