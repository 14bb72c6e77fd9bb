import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { latestTick, parseSchedule, ScheduleError } from '../../../lib/config/schedule.js';
import { startChild } from '../../support/index.js';

const seeded = { seed: 20270102, numRuns: 150 };
const HOUR = 3_600_000;
const ZONES = ['UTC', 'America/New_York', 'Europe/London', 'Australia/Lord_Howe', 'Asia/Kathmandu'];

function ticks(text: string, from: string, count: number, zone?: string) {
  const schedule = parseSchedule(text, zone);
  let time = Date.parse(from);
  return Array.from({ length: count }, () => new Date((time = schedule.next(time))).toISOString().slice(5, 19));
}

// A Wednesday.
const START = '2027-01-06T10:00:00Z';

test.each([
  ['every second', '01-06T10:00:01', '01-06T10:00:02'],
  ['every 90 seconds', '01-06T10:01:30', '01-06T10:03:00'],
  ['every minute at second 30', '01-06T10:00:30', '01-06T10:01:30'],
  ['every 10 minutes', '01-06T10:10:00', '01-06T10:20:00'],
  ['every 10m', '01-06T10:10:00', '01-06T10:20:00'],
  ['every hour', '01-06T11:00:00', '01-06T12:00:00'],
  ['every hour at minute 12', '01-06T10:12:00', '01-06T11:12:00'],
  ['every 6 hours at minutes 5 and 35', '01-06T12:05:00', '01-06T12:35:00'],
  ['every 24 hours', '01-07T00:00:00', '01-08T00:00:00'],
  ['every day', '01-07T00:00:00', '01-08T00:00:00'],
  ['every day at 9am America/New_York', '01-06T14:00:00', '01-07T14:00:00'],
  ['  Every  Day at 12 AM in europe/berlin ', '01-06T23:00:00', '01-07T23:00:00'],
  ['every day at 12pm', '01-06T12:00:00', '01-07T12:00:00'],
  ['every day at 9:15am and 17:45', '01-06T17:45:00', '01-07T09:15:00'],
  ['at 5am every day', '01-07T05:00:00', '01-08T05:00:00'],
  ['every monday at 17:30', '01-11T17:30:00', '01-18T17:30:00'],
  ['every tue, thu and sat at midnight', '01-07T00:00:00', '01-09T00:00:00'],
  ['every saturday to monday at 1am', '01-09T01:00:00', '01-10T01:00:00'],
  ['every weekday at noon', '01-06T12:00:00', '01-07T12:00:00'],
  ['every weekend at noon UTC', '01-09T12:00:00', '01-10T12:00:00'],
  ['every month', '02-01T00:00:00', '03-01T00:00:00'],
  ['every month on the 15th and the last day at 6pm', '01-15T18:00:00', '01-31T18:00:00'],
  ['*/15 * * * *', '01-06T10:15:00', '01-06T10:30:00'],
  ['*/20 * * * * *', '01-06T10:00:20', '01-06T10:00:40'],
  ['0 9 * JAN MON-FRI Asia/Tokyo', '01-07T00:00:00', '01-08T00:00:00'],
  ['0 0 L * *', '01-31T00:00:00', '02-28T00:00:00'],
  ['@daily', '01-07T00:00:00', '01-08T00:00:00'],
])('%p', (text, ...expected) => {
  expect(ticks(text, START, 2)).toEqual(expected);
});

test.each([
  '',
  'daily',
  'every',
  'every other day',
  'every 0 seconds',
  'every 500ms',
  'every 2 months',
  'every day at 9',
  'every day at 13pm',
  'every day at 24:00',
  'every day at 9am EST',
  'every day at 9am sharp',
  'every 2 days at 9am',
  'every hour at minute 60',
  'every funday',
  '* * * *',
  '0 0 0 1 1 * 2030',
  '61 * * * *',
  '@reboot',
  '2030-01-01T00:00:00',
])('%p is refused with examples', (text) => {
  expect(() => parseSchedule(text)).toThrow(/'every weekday at noon'/);
});

test('a schedule that never fires, an unknown zone and two zones are refused', () => {
  expect(() => parseSchedule('0 0 30 2 *')).toThrow(/no month has that day/);
  expect(() => parseSchedule('every day at 9am Mars/Olympus')).toThrow(/IANA/);
  expect(() => parseSchedule('every day at 9am', 'BST')).toThrow(/IANA/);
  expect(() => parseSchedule('every day at 9am Europe/Paris', 'Asia/Tokyo')).toThrow(/one time zone/);
  expect(ticks('every day at 9am Asia/Tokyo', START, 1, 'asia/tokyo')).toEqual(['01-07T00:00:00']);
});

describe('G5: clock changes', () => {
  const fixedTimes = [
    // A skipped time fires as the clock jumps; a repeated one fires the first time round.
    ['2:30am America/New_York', '2027-03-13T00:00Z', '03-13T07:30:00', '03-14T07:00:00', '03-15T06:30:00'],
    ['1:30am America/New_York', '2027-11-06T00:00Z', '11-06T05:30:00', '11-07T05:30:00', '11-08T06:30:00'],
    ['1:30am Europe/London', '2027-03-27T00:00Z', '03-27T01:30:00', '03-28T01:00:00', '03-29T00:30:00'],
    ['1:30am Europe/London', '2027-10-30T00:00Z', '10-30T00:30:00', '10-31T00:30:00', '11-01T01:30:00'],
    ['2:15am Australia/Lord_Howe', '2027-10-01T00:00Z', '10-01T15:45:00', '10-02T15:30:00', '10-03T15:15:00'],
    ['1:45am Australia/Lord_Howe', '2027-04-02T00:00Z', '04-02T14:45:00', '04-03T14:45:00', '04-04T15:15:00'],
  ].map(([time, from, ...expected]) => ({ text: `every day at ${time}`, from: from!, expected }));

  test.each(fixedTimes)('$text fires once a day from $from', ({ text, from, expected }) => {
    expect(ticks(text, from, 3)).toEqual(expected);
  });

  test.each(fixedTimes)('asked at any moment from $from, $text gives the same ticks', ({ text, from, expected }) => {
    for (let time = Date.parse(from); time < Date.parse(from) + 48 * HOUR; time += HOUR / 6) {
      const moment = new Date(time).toISOString();
      expect(ticks(text, moment, 1)[0]).toBe(expected.find((tick) => tick > moment.slice(5, 19)));
    }
  });

  test.each(fixedTimes)('a frequent schedule keeps its pace from $from', ({ text, from }) => {
    const schedule = parseSchedule('*/15 * * * *', text.split(' ').at(-1));
    for (let time = Date.parse(from); time < Date.parse(from) + 48 * HOUR; time += HOUR / 4) {
      expect(schedule.next(time) - time).toBe(HOUR / 4);
    }
  });

  test.each(['America/New_York', 'Australia/Lord_Howe'])('a host in %s gets the same ticks', async (TZ) => {
    const inUtc = {
      text: '30 2 * * *',
      from: '2027-03-13T00:00Z',
      expected: [13, 14, 15].map((d) => `03-${d}T02:30:00`),
    };
    const cases = [...fixedTimes, inUtc];
    const child = await startChild('test/unit/config/print-ticks.ts', { env: { TZ }, args: [JSON.stringify(cases)] });
    expect((await child.message('ticks')).ticks).toEqual(cases.map(({ expected }) => expected));
  });
});

describe('properties', () => {
  const instant = fc.integer({ min: Date.parse('2026-01-01'), max: Date.parse('2036-01-01') });
  const zone = fc.constantFrom(...ZONES);

  test('a weekly phrase fires within a week, at that day and time on the local clock', () => {
    const day = fc.constantFrom('Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday');
    const property = fc.property(
      day,
      fc.nat(23),
      fc.nat(59),
      fc.boolean(),
      zone,
      instant,
      (name, h, m, am, timeZone, now) => {
        const [hh, mm] = [h, m].map((part) => String(part).padStart(2, '0'));
        const time = am ? `${h % 12 || 12}:${mm}${h < 12 ? 'am' : 'pm'}` : `${h}:${mm}`;
        const tick = parseSchedule(`every ${name} at ${time} ${timeZone}`).next(now);
        expect(tick).toBeGreaterThan(now);
        expect(tick - now).toBeLessThanOrEqual(169 * HOUR);
        const clock = { timeZone, weekday: 'long', hour: '2-digit', minute: '2-digit', hourCycle: 'h23' } as const;
        expect(new Date(tick).toLocaleString('en-US', clock).replace(',', '')).toBe(`${name} ${hh}:${mm}`);
      },
    );
    fc.assert(property, seeded);
  });

  test('"every N units" keeps exactly that distance, also where cron could not', () => {
    const unit = fc.constantFrom<[string, number]>(['seconds', 1000], ['minutes', 60_000], ['hours', HOUR]);
    const property = fc.property(fc.integer({ min: 1, max: 100 }), unit, instant, (count, [name, ms], now) => {
      const schedule = parseSchedule(`every ${count} ${name}`);
      const first = schedule.next(now);
      expect(first - now).toBeLessThanOrEqual(count * ms);
      expect(schedule.next(first) - first).toBe(count * ms);
    });
    fc.assert(property, seeded);
  });

  test('the latest missed tick is the one that stepping through them all reaches', () => {
    const text = fc.constantFrom('every 47 minutes', '5,10 9-17 * * 1-5', 'every day at 1:30am and noon', '0 * * * *');
    const property = fc.property(text, zone, instant, fc.nat(72 * HOUR), (rule, timeZone, start, gap) => {
      const schedule = parseSchedule(rule, timeZone);
      const first = schedule.next(start);
      let last = first;
      while (schedule.next(last) <= first + gap) last = schedule.next(last);
      expect(latestTick(schedule, first, first + gap)).toBe(last);
    });
    fc.assert(property, seeded);
  });

  test('any text is refused as a schedule, or moves forward by whole seconds', () => {
    const words = 'every at on and , to day month hour minute 2 31 0 9am 17:30 monday * */5 1-3 L ? # UTC'.split(' ');
    const soup = fc.array(fc.constantFrom(...words), { maxLength: 6 }).map((list) => list.join(' '));
    const texts = fc.oneof(
      fc.string(),
      soup,
      soup.map((text) => `every ${text}`),
    );
    const property = fc.property(texts, instant, (text, now) => {
      let tick;
      try {
        tick = parseSchedule(text).next(now);
      } catch (error) {
        return error instanceof ScheduleError;
      }
      return tick > now && tick % 1000 === 0;
    });
    fc.assert(property, { ...seeded, numRuns: 2000 });
  });
});
