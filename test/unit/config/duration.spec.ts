import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parseDuration, readDuration } from '../../../lib/jobs/duration.js';
import { refusal } from './refusal.js';

const seeded = { seed: 20270102, numRuns: 500 };

test.each([
  [0, 0],
  [250, 250],
  [0.2, 1],
  ['250ms', 250],
  ['1.1s', 1100],
  ['.5 sec', 500],
  ['1h30m', 5_400_000],
  [' 2 Days ', 172_800_000],
  ['1 week 1 hour', 608_400_000],
])('%p is %p ms', (given, ms) => {
  expect(parseDuration(given)).toBe(ms);
});

test.each(['', '5', '1h30', '-1s', '1,5s', '1M', '1 month', 'soon', '5s!', '1e3s', '40000d', -1, NaN, Infinity, null])(
  '%p is refused with examples',
  (given) => {
    expect(refusal(() => parseDuration(given as never))).toMatch(/^Invalid duration: got .*; expected .*'1h30m'/);
  },
);

test('any spelling of a sum of parts gives that sum', () => {
  const units = { ms: 1, milliseconds: 1, s: 1e3, Second: 1e3, m: 6e4, MINS: 6e4, h: 36e5, hrs: 36e5, days: 864e5 };
  const gap = fc.constantFrom('', ' ', '  ');
  const part = fc.tuple(fc.nat(999), gap, fc.constantFrom(...Object.keys(units)), gap);
  const property = fc.property(fc.array(part, { minLength: 1, maxLength: 4 }), (parts) => {
    const sum = parts.reduce((total, [amount, , unit]) => total + amount * units[unit as keyof typeof units], 0);
    expect(parseDuration(parts.flat().join(''))).toBe(sum);
  });
  fc.assert(property, seeded);
});

test('decimal seconds give exactly their milliseconds', () => {
  fc.assert(
    fc.property(fc.nat(1e9), (ms) => parseDuration(`${(ms / 1000).toFixed(3)}s`) === ms),
    seeded,
  );
});

test('no value makes it crash or give a negative or endless duration', () => {
  const nearMiss = fc.string({ unit: fc.constantFrom(...'0159. -smhdw') });
  const property = fc.property(fc.oneof(fc.anything(), nearMiss), (value) => {
    const ms = readDuration(value);
    return ms === undefined || (Number.isFinite(ms) && ms >= 0);
  });
  fc.assert(property, seeded);
});
