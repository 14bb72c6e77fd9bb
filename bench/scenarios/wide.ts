import { US, US_MARIADB, US_SQLITE, type Contender } from '../contenders/contenders.js';
import type { Target } from '../contenders/driver.js';
import { Child } from '../process/child.js';
import type { Bench, Scenario } from '../support/bench.js';
import { drain, perSecond, verify } from '../support/measure.js';
import { format, range } from '../support/numbers.js';
import type { Trial } from '../support/trial.js';
import { WIDE_CASES, type Plan, type WideCase } from './wide-cases.js';

const TIME_BOX_SECONDS = 2;
/** Ten times the size may take ten times as long; this leaves room for noise. */
const SUPERLINEAR = 15;

interface Timing {
  jobs: number;
  /** Jobs a second. */
  Enqueue: number;
  Drain: number;
}

/** Runs cases on one database. Its processes serve one case after another, which saves their start and keeps them warm. */
class Matrix {
  private readonly children: Child[] = [];

  constructor(
    private readonly bench: Bench,
    private readonly contender: Contender,
  ) {}

  async measure({ name, sizes, plan }: WideCase): Promise<void> {
    const row = `${this.contender.database}, ${name} ${sizes.map(format).join(' → ')}`;
    const small = await this.run(row, plan(sizes[0]));
    const large = small && (await this.run(row, plan(sizes[1])));
    if (!small || !large) return;
    for (const phase of ['Enqueue', 'Drain'] as const) {
      const growth = large.jobs / large[phase] / (small.jobs / small[phase]);
      this.bench.record(row, { title: `${phase}, smaller`, unit: 'jobs/s' }, small[phase]);
      this.bench.record(row, { title: `${phase}, larger`, unit: 'jobs/s' }, large[phase]);
      this.bench.record(row, { title: `${phase} time`, unit: 'larger ÷ smaller', limit: SUPERLINEAR }, growth);
    }
  }

  async run(row: string, plan: Plan): Promise<Timing | undefined> {
    let timing: Timing | undefined;
    await this.bench.trial(row, async (trial) => {
      const target = await this.route(trial, await trial.database(this.contender), plan);
      // After a failure, what the processes still hold open is unknown.
      trial.defer(() => timing ?? this.end());
      timing = await this.time(target, plan);
    });
    return timing;
  }

  async end(): Promise<void> {
    await Promise.all(this.children.splice(0).map((child) => child.kill()));
  }

  private async route(trial: Trial, target: Target, { through }: Plan): Promise<Target> {
    if (through === 'pgbouncer') return trial.servers.throughPgBouncer(target);
    if (!through) return target;
    const { proxy, proxied } = await trial.proxy(target);
    proxy.delay = 2;
    return proxied;
  }

  private async time(target: Target, plan: Plan): Promise<Timing> {
    const { jobs: planned = 5000, perCall, callers, processes = 1, history, ...setup } = plan;
    const workers = range(processes).map((index) => (this.children[index] ??= new Child(this.contender.driver)));
    const first = workers[0]!;
    if (history) {
      await first.call('open', target, { concurrency: 24 });
      const stored = await first.call('enqueue', { jobs: this.bench.scaled(history) });
      await drain([first], stored.jobs, Infinity);
      await first.call('close');
    }

    const jobs = this.bench.scaled(planned);
    const seconds = this.bench.seconds(TIME_BOX_SECONDS);
    for (const worker of workers) await worker.call('open', target, { concurrency: 24, ...setup });

    // Opening connections is a fixed cost, large enough to hide how the smaller runs grow.
    const warmUp = await first.call('enqueue', { jobs: callers ?? 1, perCall, callers });
    await drain(workers, warmUp.jobs, seconds);
    await verify(first, workers);
    await Promise.all(workers.map((worker) => worker.call('forget')));

    const enqueued = await first.call('enqueue', { jobs, perCall, callers, seconds });
    const drained = await drain(workers, enqueued.jobs, seconds);
    await verify(first, workers);
    await Promise.all(workers.map((worker) => worker.call('close')));
    return { jobs, Enqueue: perSecond(enqueued), Drain: perSecond(drained) };
  }
}

export const wide: Scenario = {
  name: 'wide',
  description:
    'Each feature on each database, at one size and at ten times that. Work that grows in step with its size takes ' +
    `up to 10 times as long; more than ${SUPERLINEAR} is in bold. Drain times include the start of the workers.`,
  async run(bench) {
    for (const contender of bench.chosen([US, US_MARIADB, US_SQLITE])) {
      const cases = WIDE_CASES.filter(
        ({ name, databases }) =>
          (databases?.includes(contender.database) ?? true) &&
          (bench.options.case?.some((text) => name.includes(text)) ?? true),
      );
      const matrix = new Matrix(bench, contender);
      const works = await matrix.run(`${contender.database}, warm-up`, {});
      for (let round = 0; works && round < (bench.options.rounds ?? 1); round++) {
        for (const wideCase of cases) await matrix.measure(wideCase);
      }
      await matrix.end();
    }
  },
};
