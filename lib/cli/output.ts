import { describeError } from '../support/log.js';

/** A mistake in the command line, as opposed to a failure of the work. */
export class UsageError extends Error {}

/** What a command found or did, for programs and for people. */
export interface Report {
  json: object;
  text: string;
  failed?: boolean;
}

const PROGRESS_EVERY_MS = 2000;

export function describeFailure(error: unknown): string {
  return describeError(error).replace(/(password=)[^\s&']*/gi, '$1***');
}

/** Says how long work is getting on, on standard error so that the report stays clean. Quick work says nothing. */
export function withProgress<T>(work: Promise<T>, describe: () => string): Promise<T> {
  const timer = setInterval(() => process.stderr.write(`${describe()}\n`), PROGRESS_EVERY_MS);
  return work.finally(() => clearInterval(timer));
}

export function formatTable(rows: readonly (readonly string[])[]): string {
  const widths = rows[0]!.map((_, column) => rows.reduce((widest, row) => Math.max(widest, row[column]!.length), 0));
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column]!))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;
