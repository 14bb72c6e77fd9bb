import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import type { PollingSettings } from '../../lib/config/settings.js';
import { AdaptiveScheduler } from '../../lib/worker/adaptive-scheduler.js';
import { captureLogs } from '../support/index.js';

const defaults: PollingSettings = {
  baseInterval: 100,
  adaptive: true,
  minInterval: 50,
  maxInterval: undefined,
  backoffFactor: 1.5,
  speedupFactor: 0.7,
  windowSize: 10,
};

function scheduler(settings: Partial<PollingSettings> = {}, crosses = () => true, random = () => 0.5) {
  return new AdaptiveScheduler('mail', { ...defaults, ...settings }, crosses, random);
}

/** The interval after each poll. */
function poll(subject: AdaptiveScheduler, counts: number[]) {
  return counts.map((jobs) => {
    subject.record({ jobs, durationMs: 0 });
    return Math.round(subject.interval);
  });
}

const times = (count: number, jobs: number) => Array<number>(count).fill(jobs);

describe('the interval', () => {
  test('backs off from the fifth empty poll', () => {
    expect(poll(scheduler(), times(9, 0))).toEqual([100, 100, 100, 100, 225, 540, 1377, 3718, 5000]);
  });

  test('backs off by three times the factor at most', () => {
    const subject = scheduler({ baseInterval: 1, minInterval: 1, maxInterval: Infinity });
    const [before, after] = poll(subject, times(30, 0)).slice(-2);
    expect(after / before).toBeCloseTo(4.5);
  });

  test('is at most 1 s from the moment that signals stop crossing processes, unless a limit was given', () => {
    let crosses = true;
    const subjects = [scheduler({}, () => crosses), scheduler({ maxInterval: 3000 }, () => crosses)];
    for (const subject of subjects) poll(subject, times(12, 0));
    crosses = false;
    expect(subjects.map(({ interval }) => interval)).toEqual([1000, 3000]);
  });

  test('has a default limit that widens to the base, and a given one that does not', () => {
    expect(poll(scheduler({ baseInterval: 60_000 }), times(9, 0))).toEqual(times(9, 60_000));
    expect(scheduler({ baseInterval: 60_000, maxInterval: 2000 }).interval).toBe(2000);
  });

  test('speeds up when most polls find work, and more from the tenth in a row', () => {
    const intervals = poll(scheduler({ baseInterval: 1e6, minInterval: 1 }), times(10, 1));
    expect(intervals.slice(0, 2)).toEqual([700_000, 490_000]);
    expect(intervals[8] / intervals[7]).toBeCloseTo(0.7);
    expect(intervals[9] / intervals[8]).toBeCloseTo(0.56);
  });

  test('speeds up above two jobs a poll, and not at exactly 60% or exactly two', () => {
    expect(poll(scheduler(), [0, 0, 0, 9]).at(-1)).toBe(70);
    expect(poll(scheduler(), [0, 0, 0, 8]).at(-1)).toBe(100);
    expect(poll(scheduler(), [0, 0, 1, 1, 1]).at(-1)).toBe(100);
  });

  test('forgets polls outside the window, and then drifts 5% of the way to the base', () => {
    const subject = scheduler({ baseInterval: 1000, minInterval: 500, windowSize: 3 });
    expect(poll(subject, [50, 0, 0, 0, 0])).toEqual([700, 500, 500, 525, 549]);
  });

  test('returns to the base at the first job after a long back-off', () => {
    expect(poll(scheduler(), [...times(20, 0), 1]).slice(-2)).toEqual([5000, 100]);
  });

  test('is the base, with no jitter, when not adaptive', () => {
    const subject = scheduler({ adaptive: false, baseInterval: 20 }, undefined, () => 1);
    expect(new Set(poll(subject, [...times(9, 0), ...times(12, 5)]))).toEqual(new Set([20]));
    expect(subject.nextWait()).toEqual({ wait: 20, earliest: 20 });
  });
});

describe('the wait', () => {
  test('has up to 10% jitter', () => {
    const waits = [0, 0.5, 1].map((random) => scheduler({}, undefined, () => random).nextWait().wait);
    expect(waits.map(Math.round)).toEqual([90, 100, 110]);
  });

  test('is nine times a slow empty poll, up to the limit, and ignores a slow poll that found work', () => {
    const after = (jobs: number, durationMs: number) => {
      const subject = scheduler();
      subject.record({ jobs, durationMs });
      return subject.nextWait();
    };
    expect(after(0, 200)).toEqual({ wait: 1800, earliest: 900 });
    expect(after(0, 2000)).toEqual({ wait: 5000, earliest: 2500 });
    expect(after(1, 2000)).toEqual({ wait: 70, earliest: 50 });
  });

  test('keeps every promise, for any settings and load', () => {
    const settings = fc
      .record({
        baseInterval: fc.integer({ min: 1, max: 60_000 }),
        minInterval: fc.integer({ min: 1, max: 2000 }),
        maxInterval: fc.integer({ min: 1, max: 300_000 }),
        backoffFactor: fc.double({ min: 1.01, max: 5, noNaN: true }),
        speedupFactor: fc.double({ min: 0.1, max: 0.99, noNaN: true }),
        windowSize: fc.integer({ min: 3, max: 30 }),
      })
      .filter(({ minInterval, maxInterval }) => minInterval <= maxInterval);
    const step = fc.record({
      jobs: fc.constantFrom(0, 0, 0, 0, 1, 500),
      durationMs: fc.integer({ min: 0, max: 300 }),
      random: fc.double({ min: 0, max: 1, noNaN: true }),
    });

    const property = fc.property(settings, fc.array(step, { maxLength: 80, size: 'max' }), (given, steps) => {
      const { minInterval, maxInterval, baseInterval } = given;
      let random = 0;
      let emptyRun = 0;
      const subject = scheduler(given, undefined, () => random);
      return steps.every((each) => {
        const before = subject.interval;
        subject.record(each);
        random = each.random;
        emptyRun = each.jobs ? 0 : emptyRun + 1;
        const { interval } = subject;
        const { wait, earliest } = subject.nextWait();
        const rest = each.jobs ? 0 : Math.min(9 * each.durationMs, maxInterval);
        return [
          [interval, wait, earliest].every((ms) => ms >= minInterval && ms <= maxInterval),
          earliest <= wait,
          wait >= Math.max(rest, interval * 0.899) && wait <= Math.max(rest, interval * 1.101),
          each.jobs === 0 || interval <= Math.max(baseInterval, minInterval),
          emptyRun < 5 || interval > before || interval === maxInterval,
        ].every(Boolean);
      });
    });
    expect(() => fc.assert(property, { seed: 20270102, numRuns: 300 })).not.toThrow();
  });
});

describe('figures and logs', () => {
  test('the figures describe the polls so far', () => {
    const subject = scheduler();
    expect(subject.figures()).toMatchObject({ polls: 0, jobsPerPoll: 0, emptyRate: 0, meanInterval: 100 });
    poll(subject, [0, 0, 0, 10]);
    expect(subject.figures()).toEqual({
      ...defaults,
      maxInterval: 5000,
      currentInterval: 70,
      polls: 4,
      jobs: 10,
      jobsPerPoll: 2.5,
      emptyRate: 0.75,
      meanInterval: 93,
      uptimeMs: expect.any(Number),
    });
  });

  test('the settings at start, real changes and each 1,000 polls at debug level, and totals at stop', () => {
    const logs = captureLogs();
    const subject = scheduler({ maxInterval: 500 });
    subject.logStart();
    poll(subject, times(1000, 0));
    subject.logStop();
    expect(logs.entries.map(({ level, message }) => `${level} ${message.replace(/uptime \S+/, 'uptime N')}`)).toEqual([
      'log solid_queue.polling.started: Worker mail polls adaptively from 100 ms: minInterval 50 ms, maxInterval 500 ms, backoffFactor 1.5, speedupFactor 0.7, windowSize 10.',
      'debug solid_queue.polling.interval: Worker mail: 100 ms to 225 ms (empty run 5, busy run 0).',
      'debug solid_queue.polling.interval: Worker mail: 225 ms to 500 ms (empty run 6, busy run 0).',
      'debug solid_queue.polling.summary: Worker mail: 1000 polls, 0 jobs a poll, 100% empty, interval 500 ms.',
      'log solid_queue.polling.stopped: Worker mail: uptime N s, 1000 polls, 0 jobs, 0 jobs a poll, mean interval 498 ms.',
    ]);
  });
});
