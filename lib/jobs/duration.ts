import { z } from 'zod';
import { validate } from './validation.js';

/** A number of milliseconds, or a string such as `'250ms'`, `'5s'`, `'1h30m'` or `'2 days'`. */
export type Duration = number | string;

const DAY = 86_400_000;
/** Keeps "now plus a duration" inside every database's range of times. */
const MAX_DURATION = 36_500 * DAY;
const MAX_TEXT_LENGTH = 100;

const UNITS: [spelling: RegExp, milliseconds: number][] = [
  [/^(ms|msecs?|millis|milliseconds?)$/i, 1],
  [/^(s|secs?|seconds?)$/i, 1000],
  [/^(m|mins?|minutes?)$/i, 60_000],
  [/^(h|hrs?|hours?)$/i, 3_600_000],
  [/^(d|days?)$/i, DAY],
  [/^(w|wks?|weeks?)$/i, 7 * DAY],
];
const PART = /(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)\s*/giy;

const ACCEPTED =
  "a number of milliseconds, or a duration such as '250ms', '5s', '1h30m' or '2 days' " +
  '(units: ms, s, m, h, d, w), from 0 to 100 years';

/** The milliseconds in a unit such as `'min'` or `'hours'`. A lone `'M'` is none: elsewhere it means months. */
export function unitLength(unit: string): number | undefined {
  return unit === 'M' ? undefined : UNITS.find(([spelling]) => spelling.test(unit))?.[1];
}

function readText(text: string): number {
  if (text === '' || text.length > MAX_TEXT_LENGTH) return NaN;
  let total = 0;
  let consumed = 0;
  for (const [part, amount, unit] of text.matchAll(PART)) {
    total += Number(amount) * (unitLength(unit!) ?? NaN);
    consumed += part.length;
  }
  // 1.1 * 1000 is a hair above 1100, which must not round up to 1101.
  return consumed === text.length ? Number(total.toPrecision(15)) : NaN;
}

/** The exact milliseconds in a duration, or undefined for anything else. */
export function readDuration(value: unknown): number | undefined {
  const ms = typeof value === 'string' ? readText(value.trim()) : value;
  return typeof ms === 'number' && ms >= 0 && ms <= MAX_DURATION ? ms : undefined;
}

/** Gives whole milliseconds, rounded up so that nothing happens early. */
export const durationSchema: z.ZodType<number, Duration> = z.custom<Duration>().transform((value, context): number => {
  const ms = readDuration(value);
  if (ms !== undefined) return Math.ceil(ms);
  context.issues.push({ code: 'custom', message: ACCEPTED, input: value });
  return z.NEVER;
});

/** Whole milliseconds. Throws an `InvalidOptionsError` for anything that is not a duration. */
export function parseDuration(value: Duration): number {
  return validate(durationSchema, value, 'duration');
}
