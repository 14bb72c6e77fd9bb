/** Lets `size` callers in at a time, first come, first served. */
export class Turns {
  private readonly waiting = new Set<() => void>();
  private taken = 0;

  constructor(private readonly size: number = 1) {}

  get idle(): boolean {
    return this.taken === 0;
  }

  async take(): Promise<void> {
    if (this.taken < this.size) this.taken++;
    else await new Promise<void>((resolve) => this.waiting.add(resolve));
  }

  pass(): void {
    const [next] = this.waiting;
    if (!next) return void this.taken--;
    this.waiting.delete(next);
    next();
  }
}
