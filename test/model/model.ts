/** What the queue should do, written as simply as possible: plain arrays, and no storage. */

export interface ModelJob {
  id: string;
  state: string;
  priority: number;
  attemptsUsed: number;
  /** `two` admits two at once, and `line` is ordered. */
  key?: 'two' | 'line';
  rated?: boolean;
  unique?: string;
  batch?: ModelBatch;
  /** Its turn among the jobs that wait for `line`. */
  turn?: number;
  holdsKey?: boolean;
  holdsRate?: boolean;
  delayed?: boolean;
}

export interface ModelBatch {
  id: string;
  members: Map<ModelJob, string>;
  state: string;
}

/** The window is longer than the test, so this is how many rated starts there ever are. */
export const RATE = 12;
const MAX = { two: 2, line: 1 };
const byPriority = (a: ModelJob, b: ModelJob) => a.priority - b.priority || Number(a.id) - Number(b.id);

export class Model {
  jobs: ModelJob[] = [];
  batches: ModelBatch[] = [];
  ticks = 0;
  private uniqueKeys = new Map<string, ModelJob>();
  private ratedStarts = 0;
  private turns = 0;

  holderOf(unique: string | undefined) {
    return this.uniqueKeys.get(unique);
  }

  add(job: ModelJob) {
    this.jobs.push(job);
    if (job.unique) this.uniqueKeys.set(job.unique, job);
    job.batch?.members.set(job, 'pending');
    job.turn = ++this.turns;
    this.wait(job);
  }

  claim(limit: number) {
    const jobs = this.jobs
      .filter(({ state }) => state === 'ready')
      .sort(byPriority)
      .slice(0, limit);
    for (const job of jobs) job.state = 'running';
    return jobs;
  }

  finish(job: ModelJob, state: string) {
    const wasFinished = ['completed', 'failed', 'cancelled'].includes(job.state);
    this.release(job);
    job.holdsKey = state === 'failed' && job.key === 'line';
    job.state = state;
    if (this.uniqueKeys.get(job.unique) === job) this.uniqueKeys.delete(job.unique);
    if (!wasFinished && job.batch?.state === 'running')
      job.batch.members.set(job, state === 'removed' ? 'cancelled' : state);
    if (state === 'removed') this.jobs = this.jobs.filter((other) => other !== job);
  }

  /** A retry, a snooze, a crash or "run now". An ordered job goes before those that have yet to run. */
  comeBack(job: ModelJob, delayed: boolean) {
    this.release(job);
    job.delayed = delayed;
    job.turn = Number(job.id) - 1e9;
    this.wait(job);
  }

  revive(job: ModelJob) {
    job.attemptsUsed = 0;
    if (job.unique && !this.uniqueKeys.has(job.unique)) this.uniqueKeys.set(job.unique, job);
    if (job.batch?.state === 'running') job.batch.members.set(job, 'pending');
    const wasCancelled = job.state === 'cancelled';
    this.comeBack(job, false);
    if (wasCancelled) job.turn = ++this.turns;
  }

  /** Admits what fits, and finishes the batches that are done. */
  settle() {
    const waiting = (test) => this.jobs.filter((job) => job.state === 'blocked' && test(job));
    const admit = (jobs: ModelJob[], free: number, holds: string) => {
      for (const job of jobs.slice(0, Math.max(0, free)))
        Object.assign(job, { [holds]: true, state: job.delayed ? 'scheduled' : 'ready' });
    };
    for (const key of ['two', 'line'] as const) {
      const line = waiting((job) => job.key === key).sort(key === 'line' ? (a, b) => a.turn - b.turn : byPriority);
      admit(line, MAX[key] - this.jobs.filter((job) => job.key === key && job.holdsKey).length, 'holdsKey');
    }
    admit(
      waiting((job) => job.rated).sort(byPriority),
      RATE - this.ratedStarts - this.jobs.filter((job) => job.holdsRate).length,
      'holdsRate',
    );

    for (const batch of this.batches) {
      const states = [...batch.members.values()];
      if (batch.state === 'running' && !states.includes('pending'))
        batch.state = states.every((state) => state === 'completed') ? 'completed' : 'failed';
    }
  }

  private wait(job: ModelJob) {
    job.state = job.key === 'line' ? 'blocked' : job.delayed ? 'scheduled' : job.key || job.rated ? 'blocked' : 'ready';
  }

  private release(job: ModelJob) {
    if (job.rated && job.state === 'running') this.ratedStarts++;
    job.holdsKey = job.holdsRate = false;
  }
}
