import type { Fault } from './faults.js';
import { readLedger, type Settled } from './ledger.js';
import { TIMING, type Kind } from './plan.js';

/** One call of a producer, for the serials from `first`. With no answer, it may or may not have been stored. */
export interface Call {
  first: number;
  count: number;
  kind: Kind;
  key: string;
  answer?: 'stored' | 'rolledBack' | 'duplicate';
}

export interface Run {
  serial: number;
  id: number;
  attempt: number;
  process: number;
  start: number;
  end?: number;
  ok?: boolean;
  /** What its own process announced. */
  settled?: Settled;
}

/** After a fault, the time that a process may need to reconnect, and to hear that it was taken for dead. */
const AFTERMATH_MS = 2 * TIMING.heartbeatInterval;

/** Every process's ledger, put together. */
export class History {
  /** By first serial. Each producer's are in the order made. */
  readonly calls = new Map<number, Call>();
  readonly callbacks = new Map<number, { name: string; id: number; at: number }[]>();
  readonly ticks = new Map<number, Set<number>>();
  readonly memory: { heapUsed: number; rss: number }[] = [];
  /** Serials with an outcome announced twice for one run. */
  readonly announcedTwice: number[] = [];
  private readonly runs = new Map<number, Run[]>();
  private readonly stalls: Fault[] = [];

  constructor(
    directory: string,
    private readonly faults: Fault[],
  ) {
    readLedger(directory, (process, at, entry) => {
      switch (entry[0]) {
        case 'asked':
          return this.calls.set(entry[1], { first: entry[1], count: entry[2], kind: entry[3], key: entry[4] });
        case 'answered':
          return (this.calls.get(entry[1])!.answer = entry[2]);
        case 'started': {
          const run = {
            serial: entry[1],
            attempt: entry[2],
            id: entry[3],
            process,
            start: at,
            end: undefined,
            ok: undefined,
            settled: undefined,
          };
          return this.runs.set(
            run.serial,
            [...this.runsOf(run.serial), run].sort((a, b) => a.start - b.start),
          );
        }
        case 'returned':
          return Object.assign(
            this.own(process, entry).find((run) => !run.end)!,
            { end: at, ok: entry[3] },
          );
        case 'settled': {
          const run = this.own(process, entry).findLast((run) => run.end && !run.settled);
          return run ? (run.settled = entry[3]) : this.announcedTwice.push(entry[1]);
        }
        case 'callback':
          return this.callbacks.set(entry[1], [
            ...(this.callbacks.get(entry[1]) ?? []),
            { name: entry[2], id: entry[3], at },
          ]);
        case 'tick':
          return this.ticks.set(entry[1], (this.ticks.get(entry[1]) ?? new Set<number>()).add(entry[2]));
        case 'stalled':
          return this.stalls.push({ name: 'stall', hit: [process], from: at - entry[1], to: at });
        case 'memory':
          return this.memory.push({ heapUsed: entry[1], rss: entry[2] });
      }
    });
  }

  /** Oldest first. */
  runsOf(serial: number): Run[] {
    return this.runs.get(serial) ?? [];
  }

  /** The runs of each job of a call. */
  jobsOf({ first, count }: Call): Run[][] {
    return Array.from({ length: count }, (_, index) => this.runsOf(first + index));
  }

  /** The fault, if any, that struck this run's process while it held the job, so that it never recorded an outcome. */
  faultOn(run: Run): Fault | undefined {
    if (run.settled) return undefined;
    const next = this.runsOf(run.serial).find(({ start }) => start > run.start);
    const heldUntil = next?.start ?? Infinity;
    const struck = ({ hit, from, to }: Fault) =>
      (hit === 'all' || hit.includes(run.process)) && from <= heldUntil && to + AFTERMATH_MS >= run.start;
    return this.faults.find(struck) ?? this.stalls.find(struck);
  }

  private own(process: number, [, serial, attempt]: [string, number, number, ...unknown[]]): Run[] {
    return this.runsOf(serial).filter((run) => run.process === process && run.attempt === attempt);
  }
}
