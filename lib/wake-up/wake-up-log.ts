import { log } from '../support/log.js';
import type { PathState } from './wake-up-path.js';

/** Says each change of path once, with at most one warning for each spell of trouble. */
export class WakeUpLog {
  private last?: Pick<PathState, 'degraded'> & { adapter: string };
  private warnedOfPolling = false;
  private warnedOfMismatch = false;

  /** `waitMs` is the longest wait of this process's workers, or undefined if it has none. */
  update({ capability, degraded }: PathState, waitMs: number | undefined): void {
    const { adapter, crossesProcesses, reason } = capability;
    const changed = this.last?.adapter !== adapter || this.last.degraded !== degraded;
    const troubleBegan = degraded && !this.last?.degraded;
    this.last = { adapter, degraded };
    if (crossesProcesses) this.warnedOfPolling = false;

    // A busy pooler fails one probe by silence and the next by not delivering, which is still one spell of polling.
    if (!this.warnedOfPolling && (troubleBegan || (!crossesProcesses && waitMs !== undefined))) {
      this.warnedOfPolling = !crossesProcesses;
      const effect = crossesProcesses ? `Using ${adapter}.` : latency(waitMs);
      log.warn(degraded ? 'wake_up.unavailable' : 'wake_up.polling', `${reason} ${effect}`);
    } else if (changed) {
      log.info('wake_up.selected', `${adapter}. ${reason}`);
    }
  }

  compare(sendsOn: string | undefined, listening: string[]): void {
    const others = [...new Set(listening)].filter((transport) => transport && transport !== sendsOn);
    if (others.length === 0 || this.warnedOfMismatch) return;
    this.warnedOfMismatch = true;
    log.warn(
      'wake_up.mismatch',
      `This process signals on ${sendsOn ?? 'no transport'}, but live workers listen on ${others.join(' and ')}, so ` +
        'they find its jobs only by polling. Give every process the same wakeUpAdapter and redisUrl.',
    );
  }
}

function latency(waitMs: number | undefined): string {
  const now = waitMs === undefined ? '' : `up to ${waitMs} ms now, and `;
  return (
    'Signals do not cross processes, so a job from another process waits for the next poll: ' +
    `${now}up to adaptivePolling.maxInterval (1 s by default) when idle.`
  );
}
