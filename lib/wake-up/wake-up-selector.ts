import { AsyncLocalStorage } from 'node:async_hooks';
import type { Settings } from '../config/settings.js';
import type { Notice } from '../storage/notifications.js';
import { finishesWithin } from '../support/deadline.js';
import { ConfiguredPath } from './configured-path.js';
import { InProcessWakeUp } from './in-process-wake-up.js';
import { postgresCandidate } from './postgres-wake-up.js';
import { ProbedPath } from './probed-path.js';
import { ProbedWakeUp } from './probed-wake-up.js';
import { redisCandidate } from './redis-wake-up.js';
import { SignalThrottle } from './signal-throttle.js';
import { Subscribers } from './subscribers.js';
import { POLLING_MAX_INTERVAL, timings } from './timings.js';
import type { Candidate, WakeUpEnvironment, WakeUpHost } from './transport.js';
import type { WakeUpCapability, WakeUpListener } from './wake-up-adapter.js';
import { WakeUpLog } from './wake-up-log.js';
import { polling, type PathEvents, type WakeUpPath } from './wake-up-path.js';

export type { WakeUpHost };

type WakeUpSettings = Pick<Settings, 'wakeUpAdapter' | 'redisUrl' | 'listenUrl'>;

function pathFor(settings: WakeUpSettings, host: WakeUpHost, events: PathEvents): WakeUpPath {
  const { wakeUpAdapter: adapter, redisUrl, listenUrl } = settings;
  const probed = (candidates: Candidate[], namespace?: string): WakeUpPath => {
    const environment = async (): Promise<WakeUpEnvironment> => {
      const found = await host.environment();
      return { ...found, listenUrl, namespace: namespace ?? found.namespace };
    };
    return new ProbedPath(candidates, { environment }, events);
  };
  if (adapter instanceof ProbedWakeUp) return probed([adapter.candidate], adapter.namespace);
  if (typeof adapter === 'object') return new ConfiguredPath(adapter, events);
  if (adapter === 'in_process') {
    // The selector has woken this process's workers already, so a signal has nowhere left to go.
    const { capability } = new InProcessWakeUp();
    return new ConfiguredPath({ capability, signal: () => {}, subscribe: () => {} }, events);
  }

  const redis = redisCandidate({ url: redisUrl });
  const postgresql = postgresCandidate({}, adapter === 'postgresql');
  const candidates = {
    automatic: redisUrl ? [redis, postgresql] : [postgresql],
    redis: [redis],
    postgresql: [postgresql],
  };
  return probed(candidates[adapter]);
}

/** Chooses how workers in other processes are woken, on first need, and keeps that choice true. */
export class WakeUpSelector {
  private readonly path: WakeUpPath;
  private readonly subscribers = new Subscribers((any) => this.listen(any));
  private readonly throttle = new SignalThrottle((queues) => this.detached(() => this.path.send(queues)));
  private readonly log = new WakeUpLog();
  /** Keeps connections and timers out of the request or transaction that happened to need them first. */
  private readonly detached = AsyncLocalStorage.snapshot();
  private longestWaitMs?: () => number;
  private adapter?: string;
  private started = false;
  private closing?: Promise<void>;

  /** @internal */
  constructor(settings: WakeUpSettings, host: WakeUpHost) {
    this.path = pathFor(settings, host, {
      wake: (queues) => this.subscribers.wake(queues),
      updated: () => this.updated(),
    });
  }

  /** The path in use now, and why. Waits for the first selection, which takes a few seconds at most. Never rejects. */
  async capability(): Promise<WakeUpCapability> {
    if (!this.closing) await this.select();
    return this.current() ?? this.withFloor(polling('The queue closed before a wake-up path was selected.'));
  }

  /** @internal Undefined until the first selection ends. Starts nothing. */
  current(): WakeUpCapability | undefined {
    const capability = this.path.state?.capability;
    return capability && this.withFloor(capability);
  }

  /** @internal False until the first selection ends. Cheap enough for every poll. */
  crossesProcesses(): boolean {
    return this.path.state?.capability.crossesProcesses ?? false;
  }

  /** @internal Whether an adapter that should work does not. */
  degraded(): boolean {
    return this.path.state?.degraded ?? false;
  }

  /** @internal What this process sends on. */
  transport(): string | undefined {
    return this.path.state?.sendsOn;
  }

  /** @internal What this process hears on. */
  listening(): string | undefined {
    return this.path.state?.hearsOn;
  }

  /** @internal Warns once if live workers listen where this process does not send. */
  compareWithWorkers(listening: string[]): void {
    const { state } = this.path;
    // A degraded path has had its warning, and workers are falling back too.
    if (state && !state.degraded) this.log.compare(state.sendsOn, listening);
  }

  /** @internal Call after the commit. Never throws or waits. */
  signal(queues: string[]): void {
    this.signalLocally(queues);
    if (!this.closing) this.throttle.add(queues);
  }

  /** @internal What an enqueue statement should notify, if anything. Follow its commit with `signalLocally`. */
  takeNotice(queues: string[]): Notice | undefined {
    const notice = this.path.notice?.(queues);
    return notice && this.throttle.takeWindow() ? notice : undefined;
  }

  /** @internal */
  signalLocally(queues: string[]): void {
    this.start();
    if (queues.length > 0) this.subscribers.wake(queues);
  }

  /** @internal The listener is called with nothing whenever signals may have been missed or the path has changed. */
  subscribe(listener: WakeUpListener): () => void {
    const unsubscribe = this.subscribers.add(listener);
    this.start();
    queueMicrotask(() => this.subscribers.wake());
    return unsubscribe;
  }

  /** @internal The callback is part of `current`, so it must not call that in turn. */
  reportWaits(longestWaitMs: () => number): void {
    this.longestWaitMs = longestWaitMs;
  }

  /** @internal Sends the last signal first, so that a short script's job still wakes workers. */
  close(): Promise<void> {
    return (this.closing ??= finishesWithin(this.throttle.flush(), timings.flush).then(() => this.path.close()));
  }

  private start(): void {
    if (!this.started && !this.closing) void this.select();
  }

  private select(): Promise<void> {
    this.started = true;
    return this.detached(() => this.path.ready());
  }

  private listen(wanted: boolean): void {
    if (this.closing) return;
    this.detached(() => this.path.listen(wanted));
    this.updated();
  }

  private updated(): void {
    const { state } = this.path;
    if (!state) return;
    this.log.update(state, this.subscribers.any ? this.longestWait() : undefined);
    const adapter = `${state.capability.adapter} ${state.capability.crossesProcesses}`;
    if (adapter === this.adapter) return;
    this.adapter = adapter;
    this.subscribers.wake();
  }

  private withFloor(capability: WakeUpCapability): WakeUpCapability {
    const polls = capability.adapter === 'polling' || capability.adapter === 'in_process';
    return polls ? { ...capability, measuredFloorMs: capability.measuredFloorMs ?? this.longestWait() } : capability;
  }

  private longestWait(): number {
    const wait = this.longestWaitMs?.() ?? 0;
    return wait > 0 ? Math.round(wait) : POLLING_MAX_INTERVAL;
  }
}
