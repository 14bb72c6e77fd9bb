import { openSync, readdirSync, readFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import type { Kind } from './plan.js';

/** Milliseconds on a clock that every process of this machine shares. */
export const now = (): number => Number(process.hrtime.bigint() / 1000n) / 1000;

export type Settled = 'completed' | 'retrying' | 'failed';

export type Entry =
  | [type: 'asked', first: number, count: number, kind: Kind, key: string]
  | [type: 'answered', first: number, answer: 'stored' | 'rolledBack' | 'duplicate']
  | [type: 'started', serial: number, attempt: number, id: number]
  | [type: 'returned', serial: number, attempt: number, ok: boolean]
  | [type: 'settled', serial: number, attempt: number, as: Settled]
  | [type: 'callback', first: number, name: string, id: number]
  | [type: 'tick', scheduledFor: number, id: number]
  | [type: 'stalled', ms: number]
  | [type: 'memory', heapUsed: number, rss: number];

/** A file for each process. An entry is with the kernel before the call returns, so `kill -9` loses none. */
export function openLedger(directory: string, process: number): (...entry: Entry) => void {
  const file = openSync(join(directory, `${process}.jsonl`), 'a');
  return (...entry) => void writeSync(file, `${JSON.stringify([now(), ...entry])}\n`);
}

export function readLedger(directory: string, visit: (process: number, at: number, entry: Entry) => void): void {
  for (const name of readdirSync(directory).filter((name) => name.endsWith('.jsonl'))) {
    for (const line of readFileSync(join(directory, name), 'utf8').split('\n').slice(0, -1)) {
      const [at, ...entry] = JSON.parse(line);
      visit(parseInt(name), at, entry as Entry);
    }
  }
}
