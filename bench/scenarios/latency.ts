import { SIDE_BY_SIDE, US, US_MARIADB, US_SQLITE, type Contender } from '../contenders/contenders.js';
import type { Features } from '../contenders/driver.js';
import type { Bench, Scenario } from '../support/bench.js';
import { verify, waits } from '../support/measure.js';
import { percentile } from '../support/numbers.js';
import type { Trial } from '../support/trial.js';

/** Each job's wait, for jobs that one process adds about 10 ms apart and another runs. */
async function measureWaits(bench: Bench, trial: Trial, contender: Contender, features?: Features): Promise<number[]> {
  const target = await trial.database(contender);
  const [worker, producer] = [trial.spawn(contender), trial.spawn(contender)];
  await worker.call('open', target, { concurrency: 24 });
  await worker.call('start');
  await producer.call('open', target, { features });

  await producer.call('trickle', { seconds: 0.5, gapMs: 2 });
  await waits(producer, worker);
  await producer.call('trickle', { seconds: bench.seconds(2.5), gapMs: 10 });
  const measured = await waits(producer, worker);
  await verify(producer, [worker]);
  return measured;
}

export const latency: Scenario = {
  name: 'latency',
  description: 'From the call of `add` to the start of the handler in another process, for jobs about 10 ms apart.',
  run: (bench) =>
    bench.alternate(SIDE_BY_SIDE, async (trial, contender) => {
      const measured = await measureWaits(bench, trial, contender);
      for (const percent of [50, 99]) {
        const chart = `Add to start in another process, p${percent}`;
        const metric = { title: `p${percent}`, unit: 'ms', better: 'lower', chart } as const;
        bench.record(contender.label, metric, percentile(measured, percent));
      }
    }),
};

export const delayed: Scenario = {
  name: 'delayed',
  description:
    'How long after its time a job with a delay of 1.2 s starts in another process. An early one is a failure.',
  run: (bench) =>
    bench.alternate(
      [US, US_MARIADB, US_SQLITE],
      async (trial, contender) => {
        const lateness = await measureWaits(bench, trial, contender, { delay: 1200 });
        const least = Math.min(...lateness);
        if (least < 0) throw new Error(`A job started ${(-least).toFixed(2)} ms early.`);
        bench.record(contender.label, { title: 'Least', unit: 'ms' }, least);
        bench.record(contender.label, { title: 'p50', unit: 'ms' }, percentile(lateness, 50));
        bench.record(contender.label, { title: 'p99', unit: 'ms' }, percentile(lateness, 99));
      },
      1,
    ),
};
