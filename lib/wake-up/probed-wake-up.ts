import { ProbedPath } from './probed-path.js';
import { Subscribers } from './subscribers.js';
import type { Candidate, WakeUpEnvironment } from './transport.js';
import type { WakeUpAdapter, WakeUpCapability, WakeUpListener } from './wake-up-adapter.js';
import { polling } from './wake-up-path.js';

/**
 * A built-in transport as an adapter object. Given as `wakeUpAdapter`, the selector runs its `candidate` with the
 * installation's namespace and database. The methods serve other callers, such as an adapter that wraps this one.
 */
export abstract class ProbedWakeUp implements WakeUpAdapter {
  /** Replaces the installation's own in channel names. */
  readonly namespace: string | undefined;
  /** @internal */
  readonly candidate: Candidate;
  private readonly subscribers = new Subscribers((any) => this.path.listen(any));
  private readonly path: ProbedPath;

  /** @internal */
  protected constructor(candidate: Candidate, namespace: string | undefined) {
    if (namespace !== undefined && !/^\w{1,32}$/.test(namespace)) {
      const accepted = '1 to 32 letters, digits or underscores';
      throw new TypeError(`${new.target.name}: namespace must be ${accepted}, but got ${JSON.stringify(namespace)}.`);
    }
    this.candidate = candidate;
    this.namespace = namespace;
    const alone: WakeUpEnvironment = {
      namespace: namespace ?? 'default',
      databaseName: 'unknown to an adapter that is not itself the wakeUpAdapter and has no url',
      notifications: undefined,
    };
    this.path = new ProbedPath(
      [candidate],
      { environment: () => Promise.resolve(alone) },
      { wake: (queues) => this.subscribers.wake(queues), updated: () => {} },
    );
  }

  /** Wakes subscribers here and in other processes. Never rejects: a lost signal costs only latency. */
  async signal(queues: string[]): Promise<void> {
    this.subscribers.wake(queues);
    await this.path.send(queues);
  }

  /** Resolves, once the probe has ended, with a function that ends the subscription. */
  async subscribe(listener: WakeUpListener): Promise<() => void> {
    const unsubscribe = this.subscribers.add(listener);
    await this.path.ready();
    return unsubscribe;
  }

  async capability(): Promise<WakeUpCapability> {
    await this.path.ready();
    return this.path.state?.capability ?? polling('The adapter has been closed.');
  }

  close(): Promise<void> {
    return this.path.close();
  }
}
