import type { Scenario } from '../support/bench.js';
import { idle, memory, polling } from './footprint.js';
import { delayed, latency } from './latency.js';
import { add, batch, busy, keys, noOp, pinned, steady } from './throughput.js';
import { wide } from './wide.js';

/** A group's name runs all of its scenarios. */
export const GROUPS: Record<string, Scenario[]> = {
  peers: [noOp, busy, add, latency, steady, pinned, keys],
  alone: [idle, polling, batch, delayed, memory],
  matrix: [wide],
};
