import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { getHeapSpaceStatistics } from 'node:v8';
import type { Driver, JobData, OpenDriver, Setup, Target } from '../contenders/driver.js';
import { now, range, scatter } from '../support/numbers.js';

export interface EnqueuePlan {
  jobs: number;
  /** 1 calls `add`; more calls `addBulk`. */
  perCall?: number;
  callers?: number;
  /** No call starts after this long. */
  seconds?: number;
}

export interface TricklePlan {
  seconds: number;
  /** The mean wait between bursts. Each is within 30% of it. */
  gapMs: number;
  burst?: number;
  /** Gives the gaps of processes that run together different orders. */
  seed?: number;
}

export interface Throughput {
  jobs: number;
  ms: number;
}

export interface Usage {
  ran: number;
  cpuMs: number;
  rssBytes: number;
  /** What V8 has set aside for new objects. It grows with the rate of allocation, not with what is held. */
  youngBytes: number;
}

const BULK = 1000;
const STEADY_BACKLOG = 10_000;

/** What a contender's process does on request. It is the same code for all of them. */
export class Workload {
  private driver!: Driver;
  private setup!: Setup;
  private text: string | undefined;
  private added = 0;
  private ran = 0;
  /** How many times each job ran, by its number. */
  private runs = new Uint8Array(0);
  private waits: number[] = [];

  constructor(private readonly openDriver: OpenDriver) {}

  async open(target: Target, setup: Setup): Promise<void> {
    const { handlerMs, payloadBytes } = setup;
    this.setup = setup;
    // Random, so that the database cannot compress it away.
    this.text = payloadBytes ? randomBytes(payloadBytes).toString('base64').slice(0, payloadBytes) : undefined;
    this.forget();
    this.driver = await this.openDriver(target, setup, (data) => {
      this.note(data);
      return handlerMs ? sleep(handlerMs) : undefined;
    });
  }

  /** Starts a new ledger. */
  forget(): void {
    this.added = this.ran = 0;
    this.runs = new Uint8Array(1 << 20);
  }

  async enqueue({ jobs, perCall = BULK, callers = 1, seconds = Infinity }: EnqueuePlan): Promise<Throughput> {
    const first = this.added;
    const began = now();
    const caller = async (): Promise<void> => {
      while (this.added < first + jobs && now() < began + seconds * 1000) {
        if (perCall === 1) await this.driver.add(this.nextJob());
        else await this.addBulk(Math.min(perCall, first + jobs - this.added));
      }
    };
    await Promise.all(range(callers).map(caller));
    return { jobs: this.added - first, ms: now() - began };
  }

  /** Adds jobs that carry the time, so that whoever runs them can tell how long they waited. */
  async trickle({ seconds, gapMs, burst = 1, seed = 0 }: TricklePlan): Promise<number> {
    const first = this.added;
    const end = now() + seconds * 1000;
    const delay = this.setup.features?.delay ?? 0;
    await sleep(Math.min(gapMs, seconds * 1000) * scatter(seed));
    for (let index = seed; now() < end || this.added === first; index++) {
      await Promise.all(range(burst).map(() => this.driver.add({ ...this.nextJob(), due: now() + delay })));
      await sleep(Math.max(0, Math.min(gapMs * (0.7 + 0.6 * scatter(index)), end - now())));
    }
    return this.added - first;
  }

  /** Keeps this process's workers supplied, and gives the outcomes that were stored meanwhile. */
  async sustain(seconds: number): Promise<Throughput> {
    const began = now();
    const before = this.added - (await this.driver.unfinished());
    while (now() < began + seconds * 1000) {
      await (this.added - this.ran < STEADY_BACKLOG ? this.addBulk(BULK) : sleep(2));
    }
    const ms = now() - began;
    return { jobs: this.added - (await this.driver.unfinished()) - before, ms };
  }

  async start(): Promise<void> {
    await this.driver.start();
  }

  async stop(): Promise<void> {
    await this.driver.stop();
  }

  async untilNoneRunning(): Promise<void> {
    while (await this.driver.anyRunning?.()) await sleep(1);
  }

  unfinished(): Promise<number> {
    return this.driver.unfinished();
  }

  history(): Promise<number> {
    return this.driver.history();
  }

  progress(): number {
    return this.ran;
  }

  usage(): Usage {
    const { user, system } = process.cpuUsage();
    const youngBytes = getHeapSpaceStatistics().find(
      ({ space_name }) => space_name === 'new_space',
    )!.physical_space_size;
    return { youngBytes, ran: this.ran, cpuMs: (user + system) / 1000, rssBytes: process.memoryUsage.rss() };
  }

  ledger(): { added: number; runs: Uint8Array } {
    return { added: this.added, runs: this.runs };
  }

  /** The waits since the last call, in milliseconds. */
  takeWaits(): number[] {
    return this.waits.splice(0);
  }

  async close(): Promise<void> {
    await this.driver.close();
  }

  private addBulk(jobs: number): Promise<unknown> {
    return this.driver.addBulk(Array.from({ length: jobs }, () => this.nextJob()));
  }

  private nextJob(): JobData {
    return this.text ? { n: this.added++, text: this.text } : { n: this.added++ };
  }

  private note({ n, due }: JobData): void {
    if (due !== undefined) this.waits.push(now() - due);
    if (n >= this.runs.length) {
      const longer = new Uint8Array(n * 2);
      longer.set(this.runs);
      this.runs = longer;
    }
    this.runs[n]!++;
    this.ran++;
  }
}
