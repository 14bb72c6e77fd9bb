import { groupBy } from '../../lib/support/collections.js';
import type { Call, History, Run } from './history.js';
import { CONCURRENCY_LIMIT, RATE_LIMIT, type Kind } from './plan.js';
import type { Remains } from './stage.js';

const MAX_HEAP_GROWTH_MB = 5;

/** Holds the ledger, and what the tables ended with, against each guarantee. */
export class Audit {
  /** For each guarantee that was broken, the cases. */
  readonly violations: Record<string, string[]> = {};
  readonly figures = { acknowledged: 0, unanswered: 0, rolledBack: 0, repeats: 0, effects: 0, batches: 0, ticks: 0 };
  readonly repeatsByFault: Record<string, number> = {};
  readonly memory;
  private readonly calls: Call[];

  constructor(
    private readonly history: History,
    private readonly remains: Remains,
  ) {
    this.calls = [...history.calls.values()];
    for (const leftover of remains.leftovers) this.broken('nothing is stuck', leftover);
    for (const serial of history.announcedTwice) this.broken('no job is settled twice', `job ${serial}`);
    for (const call of this.calls) this.checkCall(call);
    this.checkEffects();
    this.checkOverlap('limited', CONCURRENCY_LIMIT, 'no concurrency limit is exceeded');
    this.checkOverlap('unique', 1, 'a unique key has one job');
    this.checkRates();
    this.checkOrder();
    this.checkBatches();
    this.checkTicks();
    this.memory = this.checkMemory();
  }

  broken(guarantee: string, example: string): void {
    (this.violations[guarantee] ??= []).push(example);
  }

  private checkCall(call: Call): void {
    const { first, count, kind, answer } = call;
    const jobs = this.history.jobsOf(call);
    const ran = jobs.filter((runs) => runs.length > 0).length;
    if (answer === 'stored') this.figures.acknowledged += count;
    if (answer === 'rolledBack') this.figures.rolledBack += count;
    if (!answer) this.figures.unanswered += count;

    const which = `${ran} of ${count} ${kind} jobs from ${first} ran`;
    if (answer === 'stored' && ran < count) this.broken('no acknowledged job is lost', which);
    if (ran > 0 && (kind === 'rolledBack' || answer === 'duplicate'))
      this.broken('no rolled-back or duplicate job runs', which);
    if (!answer && ran > 0 && ran < count) this.broken('a call stores all of its jobs or none', which);
    jobs.forEach((runs, index) => {
      if (runs.length > 0) this.checkJob(runs, kind, kind === 'doomed' || (call.key === 'fails' && index === 0));
    });
  }

  private checkJob(runs: Run[], kind: Kind, meantToFail: boolean): void {
    const { id } = runs[0]!;
    const state = this.remains.states.get(id);
    // A process can die after committing `job.complete` and before returning. Its effect is checked instead.
    const succeeded = kind === 'effect' || runs.some((run) => run.ok);
    if (state !== (meantToFail ? 'failed' : 'completed') || succeeded === meantToFail) {
      this.broken('each job ends as its handler did', `${state}: ${JSON.stringify(runs)}`);
    }
    if (runs.length === 1) return;
    if (runs.some((run) => run.id !== id)) this.broken('no add is stored twice', JSON.stringify(runs));
    if (runs.filter(({ settled }) => settled && settled !== 'retrying').length > 1) {
      this.broken('no job is settled twice', JSON.stringify(runs));
    }
    for (const sameAttempt of groupBy(runs, ({ attempt }) => attempt).values()) {
      const faults = sameAttempt.flatMap((run) => this.history.faultOn(run) ?? []).slice(0, sameAttempt.length - 1);
      this.figures.repeats += sameAttempt.length - 1;
      for (const { name } of faults) this.repeatsByFault[name] = (this.repeatsByFault[name] ?? 0) + 1;
      if (faults.length < sameAttempt.length - 1) this.broken('only a fault repeats a run', JSON.stringify(runs));
    }
  }

  private checkEffects(): void {
    const written = groupBy(this.remains.effects, (serial) => serial);
    for (const [run] of this.callsOf('effect').flatMap((call) => this.history.jobsOf(call))) {
      if (!run) continue;
      this.figures.effects++;
      const times = written.get(run.serial)?.length ?? 0;
      if (times !== 1) this.broken('each job.complete effect is written once', `job ${run.serial}: ${times} times`);
    }
  }

  private checkOverlap(kind: Kind, max: number, guarantee: string): void {
    for (const [key, runs] of this.liveRunsByKey(kind)) {
      let running: Run[] = [];
      for (const run of runs) {
        running = [...running.filter(({ end = Infinity }) => end > run.start), run];
        if (running.length > max) this.broken(guarantee, `${key}: ${JSON.stringify(running)}`);
      }
    }
  }

  private checkRates(): void {
    const { max, per } = RATE_LIMIT;
    for (const [key, runs] of this.liveRunsByKey('rated')) {
      for (let index = max; index < runs.length; index++) {
        const window = runs.slice(index - max, index + 1);
        if (runs[index]!.start - window[0]!.start < per)
          this.broken('no rate is exceeded', `${key}: ${JSON.stringify(window)}`);
      }
    }
  }

  private checkOrder(): void {
    // A call with no answer may have committed at any time.
    const stored = this.callsOf('ordered').filter(({ answer }) => answer === 'stored');
    for (const [key, calls] of groupBy(stored, ({ key }) => key)) {
      const line = calls.flatMap((call) => this.history.jobsOf(call)).filter((runs) => runs.length > 0);
      line.slice(1).forEach((runs, index) => {
        const ahead = line[index]!;
        const endedInTime = ({ end = Infinity }: Run) => end <= runs[0]!.start;
        const succeeded = ahead.some((run) => run.ok && endedInTime(run));
        if (!succeeded || !ahead.every((run) => endedInTime(run) || this.history.faultOn(run))) {
          this.broken('no order is broken', `${key}: ${JSON.stringify([ahead, runs])}`);
        }
      });
    }
  }

  private checkBatches(): void {
    for (const call of this.callsOf('member')) {
      const members = this.history.jobsOf(call);
      const callbacks = this.history.callbacks.get(call.first) ?? [];
      const exists = call.answer === 'stored' || members.some((runs) => runs.length > 0);
      const expected = exists ? [call.key === 'fails' ? 'failure' : 'success', 'finish'] : [];
      const enqueued = [...new Map(callbacks.map(({ id, name }) => [id, name])).values()];
      this.figures.batches += Number(exists);
      if (String(enqueued.sort()) !== String(expected.sort())) {
        this.broken('each callback is enqueued once', `batch from ${call.first}: [${enqueued}]`);
      }
      const isEarly = (at: number) => members.some((runs) => !runs.some(({ end = Infinity }) => end <= at));
      if (callbacks.some(({ at }) => isEarly(at)))
        this.broken('a callback follows every member', `batch from ${call.first}`);
    }
  }

  private checkTicks(): void {
    this.figures.ticks = this.history.ticks.size;
    for (const [tick, ids] of this.history.ticks) {
      if (ids.size > 1) this.broken('each tick is enqueued once', `${new Date(tick).toISOString()}: jobs ${[...ids]}`);
    }
  }

  /** Medians for each quarter of the run. The first is spent warming up. */
  private checkMemory(): Record<'heapMb' | 'rssMb', number[]> {
    const { memory } = this.history;
    const quarters = (field: 'heapUsed' | 'rss') =>
      [0, 1, 2, 3].map((quarter) => {
        const samples = memory.slice((quarter * memory.length) / 4, ((quarter + 1) * memory.length) / 4);
        const sorted = samples.map((sample) => sample[field]).sort((a, b) => a - b);
        return Math.round(sorted[sorted.length >> 1]! / 1e5) / 10;
      });
    const heapMb = quarters('heapUsed');
    if (!(heapMb[3]! - heapMb[1]! <= MAX_HEAP_GROWTH_MB))
      this.broken("a worker's memory is flat", `heap in MB: ${heapMb}`);
    return { heapMb, rssMb: quarters('rss') };
  }

  private callsOf(kind: Kind): Call[] {
    return this.calls.filter((call) => call.kind === kind);
  }

  /** Each key's runs, oldest first, without those that a fault took from their processes. */
  private liveRunsByKey(kind: Kind): [string, Run[]][] {
    return [...groupBy(this.callsOf(kind), ({ key }) => key)].map(([key, calls]) => [
      key,
      calls
        .flatMap((call) => this.history.jobsOf(call).flat())
        .filter((run) => !this.history.faultOn(run))
        .sort((a, b) => a.start - b.start),
    ]);
  }
}
