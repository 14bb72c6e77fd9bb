/** The longest delay that `setTimeout` honours; a longer one would fire at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/**
 * Wakes one waiting loop. A ring while the loop is busy is kept for its next wait, so none is lost.
 * The loop resumes in its own async context, never in the ringer's.
 */
export class Bell {
  private rung = false;
  private resume?: () => void;

  ring(): void {
    const resume = this.resume;
    this.resume = undefined;
    if (resume) resume();
    else this.rung = true;
  }

  /** Forgets a kept ring, for a loop that is about to do what the ring asked for. */
  clear(): void {
    this.rung = false;
  }

  /** Resolves at the next ring, or after `timeoutMs`. */
  async wait(timeoutMs: number = Infinity): Promise<void> {
    if (this.rung) {
      this.rung = false;
      return;
    }
    const timer = timeoutMs === Infinity ? undefined : setTimeout(() => this.ring(), Math.min(timeoutMs, MAX_TIMER_MS));
    await new Promise<void>((resolve) => (this.resume = resolve));
    clearTimeout(timer);
  }
}
