/** Milliseconds on the system's monotonic clock, which every process on the machine shares. */
export function now(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

export function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/** By nearest rank. */
export function percentile(values: number[], percent: number): number {
  return values.toSorted((a, b) => a - b)[Math.max(0, Math.ceil((values.length * percent) / 100) - 1)] ?? NaN;
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)]! + sorted[Math.ceil(middle)]!) / 2;
}

/** An evenly spread sequence in [0, 1) that is the same in every run and falls in step with no timer. */
export function scatter(index: number): number {
  return (index * 0.618033988749895) % 1;
}

export function range(length: number): number[] {
  return Array.from({ length }, (_, index) => index);
}

export function format(value: number): string {
  return value.toLocaleString('en-US', { maximumSignificantDigits: 3 });
}
