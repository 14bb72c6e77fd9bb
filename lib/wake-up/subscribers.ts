import { describeError, log } from '../support/log.js';
import type { WakeUpListener } from './wake-up-adapter.js';

/** The listeners of one process. One that throws stops neither the others nor whoever signalled. */
export class Subscribers {
  private readonly listeners = new Set<{ listener: WakeUpListener }>();

  /** `occupied` is told of the first subscription, and of the end of the last. */
  constructor(private readonly occupied: (occupied: boolean) => void = () => {}) {}

  get any(): boolean {
    return this.listeners.size > 0;
  }

  add(listener: WakeUpListener): () => void {
    const entry = { listener };
    if (this.listeners.add(entry).size === 1) this.occupied(true);
    return () => {
      if (this.listeners.delete(entry) && !this.any) this.occupied(false);
    };
  }

  wake(queues?: string[]): void {
    for (const { listener } of this.listeners) {
      try {
        listener(queues);
      } catch (error) {
        log.error('wake_up.listener_failed', describeError(error));
      }
    }
  }
}
