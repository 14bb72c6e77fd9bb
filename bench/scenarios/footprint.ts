import { setTimeout as sleep } from 'node:timers/promises';
import { BARE_APP, US } from '../contenders/contenders.js';
import type { Features } from '../contenders/driver.js';
import type { TricklePlan, Usage } from '../process/workload.js';
import type { Bench, Scenario } from '../support/bench.js';
import { drain, verify, waits } from '../support/measure.js';
import { now, percentile } from '../support/numbers.js';
import type { Trial } from '../support/trial.js';

const MB = 1024 * 1024;
/** Long enough for adaptive polling to reach its longest interval. */
const BACK_OFF_SECONDS = 8;
const ROUND_TRIPS = { title: 'Round trips', unit: 'a minute' };

export const idle: Scenario = {
  name: 'idle',
  description:
    'All that an idle worker process sends to PostgreSQL in a minute, counted by a proxy: polls, heartbeats, ' +
    'maintenance and the check of its listener.',
  run: (bench) =>
    bench.trial('idle', async (trial) => {
      const variants: [string, Features][] = [
        ['1 queue', {}],
        ['10 queues', { queues: 10 }],
        ['1 queue and 10,000 schedules', { schedules: bench.scaled(10_000) }],
      ];
      const proxies = await Promise.all(
        variants.map(async ([, features]) => {
          const { proxy, proxied } = await trial.proxy(await trial.database(US));
          await (await trial.open(US, proxied, { concurrency: 1, features })).call('start');
          return proxy;
        }),
      );
      await sleep(bench.seconds(BACK_OFF_SECONDS) * 1000);
      const before = proxies.map((proxy) => proxy.roundTrips);
      const seconds = bench.seconds(60);
      await sleep(seconds * 1000);
      variants.forEach(([row], index) => {
        bench.record(row, ROUND_TRIPS, ((proxies[index]!.roundTrips - before[index]!) * 60) / seconds);
      });
    }),
};

const LOADS: [string, Omit<TricklePlan, 'seconds'> | undefined][] = [
  ['Idle', undefined],
  ['Bursty', { gapMs: 4000, burst: 20 }],
  ['Steady', { gapMs: 100 }],
];

const POLLING_VARIANTS = LOADS.flatMap(([name, load]) =>
  [false, true].flatMap((noSignals) =>
    [false, true].map((fixedPolling) => ({
      row: `${name}, ${noSignals ? 'no signals' : 'signals'}, ${fixedPolling ? 'fixed' : 'adaptive'}`,
      load,
      features: { noSignals, fixedPolling },
    })),
  ),
);

export const polling: Scenario = {
  name: 'polling',
  description:
    'A worker process with adaptive polling and with fixed 100 ms polling, for 30 s. Bursty is 20 jobs about every ' +
    '4 s, steady is 10 a second, from another process. The loads are light, so all variants run at once.',
  run: (bench) =>
    bench.trial('polling', async (trial) => {
      const variants = await Promise.all(
        POLLING_VARIANTS.map(async ({ row, load, features }) => {
          const target = await trial.database(US);
          const { proxy, proxied } = await trial.proxy(target);
          const worker = await trial.open(US, proxied, { concurrency: 10, features });
          const producer = load && (await trial.open(US, target, { features }));
          return { row, load, proxy, worker, producer };
        }),
      );
      await Promise.all(variants.map(({ worker }) => worker.call('start')));
      for (const { worker, producer } of variants) {
        if (!producer) continue;
        // Opens connections and warms the code, which would otherwise be charged to the first burst.
        await producer.call('enqueue', { jobs: 20, perCall: 1, callers: 20 });
        await waits(producer, worker);
      }
      await sleep(bench.seconds(BACK_OFF_SECONDS) * 1000);

      const seconds = bench.seconds(30);
      const measured = await Promise.all(
        variants.map(async ({ row, load, proxy, worker, producer }, seed) => {
          const [began, before, trips] = [now(), await worker.call('usage'), proxy.roundTrips];
          await (load && producer ? producer.call('trickle', { ...load, seconds, seed }) : sleep(seconds * 1000));
          const after = await worker.call('usage');
          const minutes = (now() - began) / 60_000;
          return {
            row,
            roundTrips: (proxy.roundTrips - trips) / minutes,
            cpuMs: (after.cpuMs - before.cpuMs) / minutes,
            rssBytes: after.rssBytes,
            pickUps: producer && (await waits(producer, worker)),
          };
        }),
      );
      for (const { worker, producer } of variants) await verify(producer ?? worker, [worker]);

      for (const { row, roundTrips, cpuMs, rssBytes, pickUps } of measured) {
        bench.record(row, ROUND_TRIPS, roundTrips);
        bench.record(row, { title: 'CPU', unit: 'ms a minute' }, cpuMs);
        bench.record(row, { title: 'Resident memory', unit: 'MB' }, rssBytes / MB);
        if (!pickUps) continue;
        bench.record(row, { title: 'Pick-up p50', unit: 'ms' }, percentile(pickUps, 50));
        bench.record(row, { title: 'Pick-up p99', unit: 'ms' }, percentile(pickUps, 99));
      }
    }),
};

async function measureMemory(bench: Bench, trial: Trial, flags: string[]): Promise<void> {
  const target = await trial.database(US);
  const bare = await trial.open(BARE_APP, target, {}, flags);
  const producer = await trial.open(US, target, {});
  const worker = await trial.open(US, target, { concurrency: 24 }, flags);
  const { jobs } = await producer.call('enqueue', { jobs: bench.scaled(1_000_000), callers: 2 });
  const [baseline, atRest] = [await bare.call('usage'), await worker.call('usage')];

  const samples = [atRest];
  let draining = true;
  async function sample(): Promise<void> {
    while (draining) samples.push(await sleep(100).then(() => worker.call('usage')));
  }
  await Promise.all([drain([worker], jobs, Infinity).finally(() => (draining = false)), sample()]);
  await verify(producer, [worker]);

  const peakUntil = (share: number): Usage =>
    samples.filter(({ ran }) => ran <= jobs * share).reduce((a, b) => (b.rssBytes > a.rssBytes ? b : a));
  const rows: [string, Usage][] = [
    [BARE_APP.label, baseline],
    ['Worker, before it starts', atRest],
    ['Worker, peak over the first half', peakUntil(0.5)],
    ['Worker, peak over all', peakUntil(1)],
  ];
  for (const [label, { rssBytes, youngBytes }] of rows) {
    const row = [label, ...flags].join(', ');
    bench.record(row, { title: 'Resident memory', unit: 'MB' }, rssBytes / MB);
    bench.record(row, { title: 'Above the bare app', unit: 'MB' }, (rssBytes - baseline.rssBytes) / MB);
    bench.record(row, { title: "V8's young generation", unit: 'MB' }, youngBytes / MB);
  }
}

export const memory: Scenario = {
  name: 'memory',
  description: 'The resident memory of a worker process that drains a million no-op jobs at concurrency 24.',
  async run(bench) {
    // V8 grows its young generation to the limit in any busy process, so a second run holds that limit down.
    for (const flags of [[], ['--max-semi-space-size=8']])
      await bench.trial('memory', (trial) => measureMemory(bench, trial, flags));
  },
};
