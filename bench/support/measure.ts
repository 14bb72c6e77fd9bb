import { setTimeout as sleep } from 'node:timers/promises';
import type { Child } from '../process/child.js';
import type { Throughput } from '../process/workload.js';
import { now, sum } from './numbers.js';

const CHECK_EVERY_MS = 4;

export function perSecond({ jobs, ms }: Throughput): number {
  return (jobs / ms) * 1000;
}

async function progress(workers: Child[]): Promise<number> {
  return sum(await Promise.all(workers.map((worker) => worker.call('progress'))));
}

/** Resolves when the workers have run this many jobs in all, or at the deadline, with how many they have run. */
export async function untilRun(workers: Child[], jobs: number, deadline: number): Promise<number> {
  for (;;) {
    const ran = await progress(workers);
    if (ran >= jobs || now() >= deadline) return ran;
    await sleep(CHECK_EVERY_MS);
  }
}

/** Starts the workers, and times them until every outcome is stored or the time is up. Only stored outcomes count. */
export async function drain(workers: Child[], jobs: number, seconds: number): Promise<Throughput> {
  const began = now();
  const deadline = began + seconds * 1000;
  await Promise.all(workers.map((worker) => worker.call('start')));
  for (;;) {
    const ran = await untilRun(workers, jobs, deadline);
    if (ran >= jobs) await workers[0]!.call('untilNoneRunning');
    // A count sees the database as it was when the count began, however long it takes.
    const at = now();
    const stored = Math.min(ran, jobs - (await workers[0]!.call('unfinished')));
    if (stored === jobs || (at >= deadline && stored > 0)) return { jobs: stored, ms: at - began };
    if (at >= deadline) await sleep(100);
  }
}

/** Stops the workers, then checks that each job either ran exactly once or is still waiting in the database. */
export async function verify(producer: Child, workers: Child[]): Promise<void> {
  await Promise.all(workers.map((worker) => worker.call('stop')));
  const { added } = await producer.call('ledger');
  const ledgers = await Promise.all(workers.map((worker) => worker.call('ledger')));
  let ran = 0;
  for (let n = 0; n < added; n++) {
    const times = ledgers.reduce((total, { runs }) => total + (runs[n] ?? 0), 0);
    if (times > 1) throw new Error(`Job ${n} ran ${times} times.`);
    ran += times;
  }
  const unfinished = await (workers[0] ?? producer).call('unfinished');
  if (ran + unfinished !== added) throw new Error(`Of ${added} jobs, ${ran} ran and ${unfinished} are unfinished.`);
}

/** Waits for the worker to run all that the producer has added, and gives each job's wait since the last call. */
export async function waits(producer: Child, worker: Child): Promise<number[]> {
  const { added } = await producer.call('ledger');
  const ran = await untilRun([worker], added, now() + 15_000);
  if (ran < added) throw new Error(`${added - ran} of ${added} jobs had not started after 15 s.`);
  return worker.call('takeWaits');
}
