import { Subscribers } from './subscribers.js';
import type { WakeUpAdapter, WakeUpCapability, WakeUpListener } from './wake-up-adapter.js';

/** Wakes workers in this process only. Others find jobs by polling. */
export class InProcessWakeUp implements WakeUpAdapter {
  private readonly subscribers = new Subscribers();

  readonly capability: WakeUpCapability = {
    adapter: 'in_process',
    crossesProcesses: false,
    measuredFloorMs: null,
    reason: "The wakeUpAdapter is in-process, so signals stay in the process that enqueues. 'automatic' lets them out.",
  };

  signal(queues: string[]): void {
    this.subscribers.wake(queues);
  }

  /** Returns a function that ends the subscription. */
  subscribe(listener: WakeUpListener): () => void {
    return this.subscribers.add(listener);
  }
}
