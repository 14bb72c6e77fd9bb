import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { retryDelay } from '../../../lib/jobs/backoff.js';

fc.configureGlobal({ seed: 1, numRuns: 500 });

const HOUR = 3_600_000;
const attempt = fc.oneof(fc.integer({ min: 1, max: 30 }), fc.integer({ min: 1, max: 1_000_000 }));
const share = fc.double({ min: 0, max: 1, maxExcluded: true, noNaN: true });
const backoff = fc.record(
  {
    type: fc.constantFrom('fixed' as const, 'exponential' as const),
    delay: fc.nat(48 * HOUR),
    maxDelay: fc.nat(48 * HOUR),
    jitter: fc.oneof(fc.boolean(), share),
  },
  { requiredKeys: ['type', 'delay'] },
);

test('the default doubles from a second, with jitter, up to an hour', () => {
  expect([1, 2, 3, 13, 1_000_000].map((n) => retryDelay(n, undefined, () => 0))).toEqual([
    1000,
    2000,
    4000,
    HOUR,
    HOUR,
  ]);
  expect(retryDelay(1, undefined, () => 0.5)).toBeGreaterThan(1000);
});

test('a duration, or a fixed back-off, is the same for every attempt', () => {
  fc.assert(
    fc.property(attempt, fc.nat(48 * HOUR), (n, delay) => {
      expect([retryDelay(n, delay), retryDelay(n, { type: 'fixed', delay })]).toEqual([delay, delay]);
    }),
  );
});

test('a wait is whole milliseconds, from the delay up to the maximum', () => {
  fc.assert(
    fc.property(attempt, backoff, share, (n, options, random) => {
      const max = options.maxDelay ?? Math.max(HOUR, options.delay);
      const wait = retryDelay(n, options, () => random);
      expect(Number.isSafeInteger(wait)).toBe(true);
      expect(wait).toBeGreaterThanOrEqual(Math.min(options.delay, max));
      expect(wait).toBeLessThanOrEqual(max);
    }),
  );
});

test('an exponential wait never shrinks, whatever the jitter draws', () => {
  fc.assert(
    fc.property(attempt, backoff, share, share, (n, given, first, second) => {
      const options = { ...given, type: 'exponential' as const };
      expect(retryDelay(n + 1, options, () => second)).toBeGreaterThanOrEqual(retryDelay(n, options, () => first));
    }),
  );
});
