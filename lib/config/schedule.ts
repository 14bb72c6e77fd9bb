import { Cron } from 'croner';
import { readPhrase } from './schedule-phrases.js';

/** Ticks are whole seconds, given as milliseconds since the epoch. */
export interface Schedule {
  /** The first tick later than `time`. */
  next(time: number): number;
}

/** Its message completes "expected …". */
export class ScheduleError extends Error {
  override readonly name = 'ScheduleError';
}

const MAX_LENGTH = 500;
const EXAMPLES =
  "cron with 5 fields, or 6 with seconds first ('*/15 * * * *'), or a phrase such as 'every 10 minutes', " +
  "'every hour at minute 12', 'every day at 9am America/New_York', 'every monday at 17:30' or 'every weekday at noon'";
export const TIME_ZONE_RULE = "an IANA time zone such as 'America/New_York' or 'UTC'";

/** Makes `compute` cheap for the few values that thousands of tasks share, in bounded memory. */
function remembering<T>(compute: (text: string) => T): (text: string) => T {
  const known = new Map<string, T>();
  return (text) => {
    if (known.size >= 500) known.clear();
    if (!known.has(text)) known.set(text, compute(text));
    return known.get(text)!;
  };
}

/** The zone's canonical name, if it is one. Abbreviations are not: Intl takes 'BST' for Bangladesh. */
export const canonicalTimeZone = remembering((name): string | undefined => {
  if (!/^(utc$|gmt$|[a-z][\w/+-]{3,60}$)/i.test(name)) return undefined;
  try {
    return new Intl.DateTimeFormat('en-US', { timeZone: name }).resolvedOptions().timeZone;
  } catch {
    return undefined;
  }
});

function compileCron(expression: string, timeZone: string): Cron {
  let cron: Cron;
  try {
    // Croner would take text with a colon for a single date.
    if (expression.includes(':')) throw new Error('a colon has no place in cron');
    // A fixed offset spares UTC the slow Intl calls.
    const zone = timeZone === 'UTC' ? { utcOffset: 0 } : { timezone: timeZone };
    cron = new Cron(expression, { ...zone, mode: '5-or-6-parts', fixedTimeRule: 'no-wildcard', sloppyRanges: true });
  } catch (error) {
    throw new ScheduleError(`${EXAMPLES} (${(error as Error).message.replace(/^CronPattern: /, '')})`);
  }
  if (!cron.nextRun()) throw new ScheduleError('a schedule that fires, but no month has that day');
  return cron;
}

const compile = remembering((zonedRule): Schedule => {
  const [timeZone = '', rule = ''] = zonedRule.split('\n');
  const meaning = /^[\d*@?]/.test(rule) ? [rule] : readPhrase(rule);
  if (meaning === undefined) throw new ScheduleError(EXAMPLES);
  if (typeof meaning === 'number') return { next: (time) => (Math.floor(time / meaning) + 1) * meaning };
  const crons = meaning.map((expression) => compileCron(expression, timeZone));
  return { next: (time) => Math.min(...crons.map((cron) => cron.nextRun(new Date(time))!.getTime())) };
});

/** Reads cron or a plain phrase, either of which may end in a time zone. The host's own zone is never used. */
export function parseSchedule(text: string, timeZone?: string): Schedule {
  if (text.length > MAX_LENGTH) throw new ScheduleError(`a schedule of at most ${MAX_LENGTH} characters`);
  const spaced = text.trim().replace(/\s+/g, ' ');
  const [, rule = spaced, ownZone] = /^(.+?) (?:in )?(utc|gmt|[a-z]{2,}\/[a-z]\S*)$/i.exec(spaced) ?? [];

  const zones = [ownZone, timeZone].filter((name) => name !== undefined).map(canonicalTimeZone);
  if (zones.includes(undefined)) throw new ScheduleError(`a schedule in ${TIME_ZONE_RULE}`);
  if (new Set(zones).size > 1) throw new ScheduleError(`one time zone, but the task also gives '${timeZone}'`);
  return compile(`${zones[0] ?? 'UTC'}\n${rule.toLowerCase()}`);
}

/** The last tick up to `now`, given one tick, `from`, that is not after it. It halves the gap, however many were missed. */
export function latestTick(schedule: Schedule, from: number, now: number): number {
  let latest = from;
  let ceiling = now;
  while (schedule.next(latest) <= now) {
    const middle = Math.floor((latest + ceiling) / 2);
    const tick = schedule.next(middle);
    if (tick <= now) latest = tick;
    else ceiling = middle;
  }
  return latest;
}
