import { unitLength } from '../jobs/duration.js';

/** Cron expressions with seconds, any of which may fire; or a number of milliseconds that cron cannot keep evenly. */
type PhraseMeaning = string[] | number;

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const WEEKDAYS = [
  /^sun(days?)?$/,
  /^mon(days?)?$/,
  /^tue(s|sdays?)?$/,
  /^wed(nesdays?)?$/,
  /^thu(r|rs|rsdays?)?$/,
  /^fri(days?)?$/,
  /^sat(urdays?)?$/,
];

/** Cron's last three fields: day of the month, month and day of the week. */
const NAMED_DAYS = new Map([
  ['day', '* * *'],
  ['weekday', '* * 1-5'],
  ['weekend', '* * 0,6'],
  ['week', '* * 0'],
  ['month', '1 * *'],
  ['year', '1 1 *'],
]);

/** Reads "a, b and c". Undefined unless every item is understood. */
function readList<T>(text: string, readItem: (item: string) => T | undefined): T[] | undefined {
  const items = text.split(/ ?, ?(?:and )?| and /).map(readItem);
  return items.every((item) => item !== undefined) ? items : undefined;
}

function readSixtieth(text: string): number | undefined {
  return /^[0-5]?\d$/.test(text) ? Number(text) : undefined;
}

/** Cron's first three fields. A bare "9" could be morning or evening, so it is not a time. */
function readTime(text: string): string | undefined {
  if (text === 'noon') return '0 0 12';
  if (text === 'midnight') return '0 0 0';
  const [, digits, minute, second, half] = /^(\d\d?)(?::([0-5]\d))?(?::([0-5]\d))? ?(am|pm)?$/.exec(text) ?? [];
  const hour = Number(digits);
  if (!(half ? hour >= 1 && hour <= 12 : minute && hour < 24)) return undefined;
  return `${Number(second ?? 0)} ${Number(minute ?? 0)} ${half ? (hour % 12) + (half === 'pm' ? 12 : 0) : hour}`;
}

/** One day of the week, or a range such as "friday to monday". */
function readWeekdays(text: string): number[] | undefined {
  const ends = text.split(/ to | through | ?- ?/).map((name) => WEEKDAYS.findIndex((day) => day.test(name)));
  if (ends.length > 2 || ends.includes(-1)) return undefined;
  const [first = 0, last = first] = ends;
  return Array.from({ length: ((last - first + 7) % 7) + 1 }, (_, index) => (first + index) % 7);
}

function readDayOfMonth(text: string): string | undefined {
  if (/^(the )?last( day)?$/.test(text)) return 'L';
  if (/^(the )?first( day)?$/.test(text)) return '1';
  return /^(?:the |day )?([1-9]|[12]\d|3[01])(?:st|nd|rd|th)?$/.exec(text)?.[1];
}

function readDays(text: string): string | undefined {
  const named = NAMED_DAYS.get(text.replace(/^1 /, ''));
  if (named) return named;
  if (text.startsWith('month on ')) {
    const days = readList(text.slice('month on '.length), readDayOfMonth);
    return days && `${days.join()} * *`;
  }
  const weekdays = readList(text.replace(/^week on /, ''), readWeekdays);
  return weekdays && `* * ${weekdays.flat().join()}`;
}

function readPeriod(text: string): number | undefined {
  const [, count = '1', unit = ''] = /^(?:([1-9]\d{0,4}) ?)?([a-z]+)$/.exec(text) ?? [];
  const period = Number(count) * (unitLength(unit) ?? 0);
  return period >= SECOND && period % SECOND === 0 && period <= 366 * DAY ? period : undefined;
}

/** `offset` is "minute 12" for a period of hours, or "second 30" for one of minutes. */
function readRepetition(period: number, offset: string | undefined): PhraseMeaning | undefined {
  const divides = (unit: number, whole: number): boolean => period % unit === 0 && whole % period === 0;
  const offsetsIn = (unit: string): string | undefined => {
    if (offset === undefined) return '0';
    const list = new RegExp(`^${unit}s? (.+)$`).exec(offset)?.[1];
    return list && readList(list, readSixtieth)?.join();
  };

  if (divides(HOUR, DAY)) {
    // Listed hours count as fixed times, which a clock change neither skips nor repeats.
    const hours = period === HOUR ? '*' : Array.from({ length: DAY / period }, (_, n) => (n * period) / HOUR).join();
    const minutes = offsetsIn('minute');
    return minutes ? [`0 ${minutes} ${hours} * * *`] : undefined;
  }
  if (divides(MINUTE, HOUR)) {
    const seconds = offsetsIn('second');
    return seconds ? [`${seconds} */${period / MINUTE} * * * *`] : undefined;
  }
  return offset === undefined ? period : undefined;
}

/** Reads a lower-case, single-spaced phrase such as "every monday at 17:30". Undefined unless every word is understood. */
export function readPhrase(phrase: string): PhraseMeaning | undefined {
  const ordered = phrase.replace(/^(at .+) (every .+)$/, '$2 $1');
  const [, what, when] = /^every (.+?)(?: at (.+))?$/.exec(ordered) ?? [];
  if (what === undefined) return undefined;

  const days = readDays(what);
  if (days) return readList(when ?? 'midnight', readTime)?.map((time) => `${time} ${days}`);
  const period = readPeriod(what);
  return period === undefined ? undefined : readRepetition(period, when);
}
