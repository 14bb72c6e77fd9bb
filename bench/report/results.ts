import { BULLMQ_REDIS, ON_POSTGRES, US } from '../contenders/contenders.js';
import { median } from '../support/numbers.js';

export interface Metric {
  title: string;
  unit: string;
  /** Given where rows are compared with each other. */
  better?: 'higher' | 'lower';
  /** Its heading in the chart, if it is drawn there. */
  chart?: string;
  /** A value above this is printed in bold. */
  limit?: number;
}

/** One metric's samples, a sample a round, for each row of a scenario's table. */
export interface Column extends Metric {
  samples: Record<string, number[]>;
}

export interface ScenarioResult {
  name: string;
  description: string;
  scale: number;
  seconds: number;
  columns: Column[];
  failures: string[];
}

export interface Results {
  /** Hardware, versions and settings, by what they describe. */
  settings: Record<string, string>;
  scenarios: ScenarioResult[];
}

export function medianOf(column: Column, row: string): number | undefined {
  const samples = column.samples[row];
  return samples && median(samples);
}

export function bestPostgresPeer(column: Column): string | undefined {
  const sign = column.better === 'lower' ? 1 : -1;
  return ON_POSTGRES.filter(({ peer, label }) => peer && column.samples[label])
    .map(({ label }) => label)
    .sort((a, b) => sign * (medianOf(column, a)! - medianOf(column, b)!))[0];
}

/** One row's median over another's, where the column compares rows and has both. */
export function ratio(column: Column, row: string, other: string | undefined): number | undefined {
  const [ours, theirs] = [medianOf(column, row), other ? medianOf(column, other) : undefined];
  return column.better && ours !== undefined && theirs ? ours / theirs : undefined;
}

export function isOurs(row: string): boolean {
  return row.startsWith(US.label);
}

/** Whether a peer on PostgreSQL is so far behind the best, on everything, that another round could change no ratio. */
export function isOutOfTheRunning(columns: Column[], row: string): boolean {
  if (isOurs(row) || row === BULLMQ_REDIS.label) return false;
  return columns
    .filter(({ better }) => better)
    .every((column) => {
      const toBest = ratio(column, row, bestPostgresPeer(column)) ?? 1;
      return column.better === 'higher' ? toBest < 0.5 : toBest > 2;
    });
}
