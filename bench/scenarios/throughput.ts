import {
  CONTENDERS,
  GRAPHILE,
  ON_POSTGRES,
  PG_BOSS,
  SIDE_BY_SIDE,
  US,
  type Contender,
} from '../contenders/contenders.js';
import type { Setup } from '../contenders/driver.js';
import type { Child } from '../process/child.js';
import type { Metric } from '../report/results.js';
import type { Bench, Scenario } from '../support/bench.js';
import { drain, perSecond, verify } from '../support/measure.js';
import { sum } from '../support/numbers.js';
import type { Trial } from '../support/trial.js';

/** How long a contender may take to fill or to drain; a slow one is measured over what it did in that time. */
const TIME_BOX_SECONDS = 3;

function rate(title: string, chart?: string): Metric {
  return { title, unit: 'jobs/s', better: 'higher', chart };
}

async function fillAndDrain(
  bench: Bench,
  trial: Trial,
  contender: Contender,
  { jobs, perCall, ...setup }: Setup & { jobs: number; perCall?: number },
): Promise<{ enqueued: number; drained: number }> {
  const seconds = bench.seconds(TIME_BOX_SECONDS);
  const target = await trial.database(contender);
  const child = await trial.open(contender, target, setup);
  const enqueued = await child.call('enqueue', { jobs: bench.scaled(jobs), perCall, seconds });
  await trial.servers.analyze(target);
  const drained = await drain([child], enqueued.jobs, seconds);
  await verify(child, [child]);
  return { enqueued: perSecond(enqueued), drained: perSecond(drained) };
}

export const noOp: Scenario = {
  name: 'drain',
  description:
    '100,000 no-op jobs are enqueued 1,000 a call, then drained at concurrency 24. Each step stops after 3 s.',
  run: (bench) =>
    bench.alternate(CONTENDERS, async (trial, contender) => {
      const { enqueued, drained } = await fillAndDrain(bench, trial, contender, { jobs: 100_000, concurrency: 24 });
      bench.record(contender.label, rate('Drain', 'Drain 100,000 no-op jobs, concurrency 24'), drained);
      bench.record(contender.label, rate('Bulk enqueue', 'Bulk enqueue, 1,000 a call'), enqueued);
    }),
};

export const busy: Scenario = {
  name: 'busy',
  description: '25,000 jobs that each wait 5 ms are drained at concurrency 100. The ceiling is about 20,000 a second.',
  run: (bench) =>
    bench.alternate(SIDE_BY_SIDE, async (trial, contender) => {
      const { drained } = await fillAndDrain(bench, trial, contender, { jobs: 25_000, concurrency: 100, handlerMs: 5 });
      bench.record(contender.label, rate('Drain', '5 ms jobs, concurrency 100'), drained);
    }),
};

export const add: Scenario = {
  name: 'add',
  description: 'Each caller awaits one `add` after another, for a second.',
  run: (bench) =>
    bench.alternate(SIDE_BY_SIDE, async (trial, contender) => {
      const child = await trial.open(contender, await trial.database(contender), {});
      const addFrom = async (callers: number, seconds: number): Promise<number> =>
        perSecond(await child.call('enqueue', { jobs: Infinity, perCall: 1, callers, seconds }));
      // Opens the pool's connections and warms the code.
      await addFrom(50, 0.3);
      const [one, fifty] = [await addFrom(1, bench.seconds(1)), await addFrom(50, bench.seconds(1))];
      await verify(child, []);
      bench.record(contender.label, rate('1 caller', 'Single adds from one caller'), one);
      bench.record(contender.label, rate('50 callers', 'Single adds from 50 callers'), fifty);
    }),
};

/** A contender that has yet to prune would look faster than it is, and one that is catching up slower. */
async function untilPruning(bench: Bench, child: Child): Promise<void> {
  const stored: number[] = [];
  while (stored.length < bench.seconds(30)) {
    stored.push((await child.call('sustain', 1)).jobs);
    const kept = await child.call('history');
    if (kept < 0.8 * sum(stored) && kept <= sum(stored.slice(-2))) return;
  }
}

export const steady: Scenario = {
  name: 'steady',
  description:
    'One process enqueues in bulk and runs no-op jobs at concurrency 24, with a backlog of at most 10,000. ' +
    'Completed jobs are kept for a second. Measured for 2 s, once pruning has begun and caught up.',
  run: (bench) =>
    bench.alternate(SIDE_BY_SIDE, async (trial, contender) => {
      const child = await trial.open(contender, await trial.database(contender), { concurrency: 24, prune: true });
      await child.call('start');
      await untilPruning(bench, child);
      const measured = await child.call('sustain', bench.seconds(2));
      const kept = await child.call('history');
      await verify(child, [child]);
      bench.record(contender.label, rate('Throughput', 'Steady state, with pruning'), perSecond(measured));
      bench.record(
        contender.label,
        { title: 'History at the end', unit: 'seconds of work' },
        kept / perSecond(measured),
      );
    }),
};

export const pinned: Scenario = {
  name: 'pinned',
  description: 'The steady load while an open transaction keeps vacuum from removing anything: 2 s, after 25 s.',
  run: (bench) =>
    bench.alternate(
      ON_POSTGRES,
      async (trial, contender) => {
        const target = await trial.database(contender);
        const child = await trial.open(contender, target, { concurrency: 24, prune: true });
        trial.defer(await trial.servers.pinSnapshot(target));
        await child.call('start');
        await child.call('sustain', bench.seconds(25));
        const measured = await child.call('sustain', bench.seconds(2));
        await verify(child, [child]);
        bench.record(contender.label, rate('Throughput', 'After 25 s under a pinned snapshot'), perSecond(measured));
      },
      1,
    ),
};

const BESIDE_BLOCKED: Contender = { ...US, label: `${US.label}, beside 100,000 blocked on one key` };

export const keys: Scenario = {
  name: 'keys',
  description:
    '40,000 no-op jobs over 1,000 keys, one at a time for each key, drained at concurrency 24: ' +
    "`concurrencyLimit`, Graphile Worker's named queues and pg-boss's `groupConcurrency`.",
  run: (bench) =>
    bench.alternate([US, GRAPHILE, PG_BOSS, BESIDE_BLOCKED], async (trial, contender) => {
      const features = contender === BESIDE_BLOCKED ? { blocked: bench.scaled(100_000) } : {};
      const plan = { jobs: 40_000, concurrency: 24, keys: 1000, features };
      const { enqueued, drained } = await fillAndDrain(bench, trial, contender, plan);
      bench.record(contender.label, rate('Drain', 'Jobs over 1,000 concurrency keys'), drained);
      bench.record(contender.label, rate('Bulk enqueue'), enqueued);
    }),
};

const IN_A_BATCH: Contender = { ...US, label: 'One batch' };

export const batch: Scenario = {
  name: 'batch',
  description: '100,000 no-op jobs at concurrency 24, as plain jobs and as one batch.',
  run: (bench) =>
    bench.alternate([{ ...US, label: 'Plain jobs' }, IN_A_BATCH], async (trial, contender) => {
      const inBatch = contender === IN_A_BATCH && ({ perCall: Infinity, features: { via: 'batch' } } as const);
      const plan = { jobs: 100_000, concurrency: 24, ...inBatch };
      const { enqueued, drained } = await fillAndDrain(bench, trial, contender, plan);
      bench.record(contender.label, rate('Drain'), drained);
      bench.record(contender.label, rate('Enqueue'), enqueued);
    }),
};
