import type { BatchObservableResult } from '@opentelemetry/api';
import type { Database } from '../storage/database.js';
import { countJobs, noCounts, readLatencies } from '../storage/queue-store.js';
import { groupBy } from '../support/collections.js';
import type { WakeUpSelector } from '../wake-up/wake-up-selector.js';
import { findMeter, queueAttributes } from './sdk.js';

interface PollingWorker {
  queues: string[];
  polling: { polls: number; currentInterval: number };
}

const DEPTH_LIMIT = 10_000;
const DEPTH_STATES = ['scheduled', 'blocked', 'ready', 'running', 'failed'] as const;

/** Reports figures whenever an SDK collects them, until the queue closes. Without an SDK it does nothing. */
export function observeGauges(database: Database, wakeUp: WakeUpSelector, workers: () => PollingWorker[]): void {
  const meter = findMeter();
  if (!meter) return;
  const depth = meter.createObservableGauge('solid_queue.queue.depth', {
    description: `Jobs in each state, counted up to ${DEPTH_LIMIT}.`,
    unit: '{job}',
  });
  const latency = meter.createObservableGauge('solid_queue.queue.latency', {
    description: "How long a queue's next ready job has waited.",
    unit: 's',
  });
  const polls = meter.createObservableCounter('solid_queue.worker.polls', {
    description: 'Polls since the worker started.',
    unit: '{poll}',
  });
  const interval = meter.createObservableGauge('solid_queue.worker.poll_interval', {
    description: "The worker's polling interval now.",
    unit: 's',
  });
  const adapter = meter.createObservableGauge('solid_queue.wake_up.adapter', {
    description: '1 for the wake-up path in use, and 0 for earlier ones.',
  });

  // An SDK repeats a gauge's last value, so whatever has been reported once has to be set back to zero.
  const queues = new Set<string>();
  const adapters = new Set<string>();

  const observeProcess = (result: BatchObservableResult): void => {
    for (const [label, group] of groupBy(workers(), (worker) => worker.queues.join(','))) {
      const attributes = { 'solid_queue.worker.queues': label };
      result.observe(
        polls,
        group.reduce((sum, { polling }) => sum + polling.polls, 0),
        attributes,
      );
      result.observe(interval, Math.min(...group.map(({ polling }) => polling.currentInterval)) / 1000, attributes);
    }
    const current = wakeUp.current()?.adapter;
    if (current) adapters.add(current);
    for (const name of adapters)
      result.observe(adapter, Number(name === current), { 'solid_queue.wake_up.adapter': name });
  };

  const observeQueues = async (result: BatchObservableResult): Promise<void> => {
    const reader = database.reader('call');
    const [counts, latencies] = await Promise.all([countJobs(reader, { cap: DEPTH_LIMIT }), readLatencies(reader)]);
    for (const queue of [...counts.keys(), ...workers().flatMap((worker) => worker.queues)]) queues.add(queue);
    for (const queue of queues) {
      const found = counts.get(queue) ?? noCounts();
      for (const state of DEPTH_STATES)
        result.observe(depth, found[state], { ...queueAttributes(queue), 'solid_queue.job.state': state });
      result.observe(latency, (latencies.get(queue) ?? 0) / 1000, queueAttributes(queue));
    }
  };

  // Apart, so that this process's own figures still arrive while the database is down.
  for (const [observe, instruments] of [
    [observeProcess, [polls, interval, adapter]],
    [observeQueues, [depth, latency]],
  ] as const) {
    const callback = async (result: BatchObservableResult): Promise<void> => {
      if (database.closed) meter.removeBatchObservableCallback(callback, [...instruments]);
      else if (database.current) await observe(result);
    };
    meter.addBatchObservableCallback(callback, [...instruments]);
  }
}
