import { setTimeout as sleep } from 'node:timers/promises';
import type { Contender } from '../contenders/contenders.js';
import { isOutOfTheRunning, type Column, type Metric } from '../report/results.js';
import { format } from './numbers.js';
import type { Servers } from './servers.js';
import { Trial } from './trial.js';

export interface Options {
  rounds?: number;
  scale: number;
  only?: string[];
  case?: string[];
  profile?: string;
}

export interface Scenario {
  name: string;
  description: string;
  run(bench: Bench): Promise<void>;
}

const DEFAULT_ROUNDS = 3;
const STUCK_AFTER_SECONDS = 150;

/** What a scenario runs its trials with and records its figures in. */
export class Bench {
  readonly columns: Column[] = [];
  readonly failures: string[] = [];

  constructor(
    private readonly scenario: string,
    readonly options: Options,
    private readonly servers: Servers,
  ) {}

  /** A number of jobs, under `--scale`. */
  scaled(count: number): number {
    return Math.max(1, Math.round(count * this.options.scale));
  }

  /** A length of time, under `--scale`. */
  seconds(seconds: number): number {
    return Math.max(Math.min(seconds, 1), seconds * this.options.scale);
  }

  /** Those that `--only` leaves in. */
  chosen(contenders: Contender[]): Contender[] {
    return contenders.filter(({ id }) => this.options.only?.includes(id) ?? true);
  }

  record(row: string, metric: Metric, value: number): void {
    let column = this.columns.find(({ title }) => title === metric.title);
    if (!column) this.columns.push((column = { ...metric, samples: {} }));
    (column.samples[row] ??= []).push(value);
    console.error(`  ${this.scenario} | ${row} | ${metric.title}: ${format(value)} ${metric.unit}`);
  }

  /** A trial that fails or hangs is reported, and the run goes on. */
  async trial(label: string, measure: (trial: Trial) => Promise<void>): Promise<void> {
    const trial = new Trial(this.servers, this.scenario, this.options.profile);
    const seconds = STUCK_AFTER_SECONDS * Math.max(1, this.options.scale);
    const stuck = sleep(seconds * 1000, undefined, { ref: false }).then(() => {
      throw new Error(`Not done after ${seconds} s.`);
    });
    try {
      await Promise.race([measure(trial), stuck]);
    } catch (error) {
      console.error(`  ${this.scenario} | ${label} | FAILED:`, error);
      this.failures.push(`${label}: ${String(error).split('\n')[0]}`);
    } finally {
      await trial.end();
    }
  }

  /** Gives each contender a trial a round, in an order that reverses each round. */
  async alternate(
    contenders: Contender[],
    measure: (trial: Trial, contender: Contender) => Promise<void>,
    defaultRounds = DEFAULT_ROUNDS,
  ): Promise<void> {
    let order = this.chosen(contenders);
    for (let round = 0; round < (this.options.rounds ?? defaultRounds); round++) {
      for (const contender of order) await this.trial(contender.label, (trial) => measure(trial, contender));
      order = order.filter(({ label, peer }) => !peer || !isOutOfTheRunning(this.columns, label)).reverse();
    }
  }
}
