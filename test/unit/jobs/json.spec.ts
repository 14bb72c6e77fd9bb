import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { decodeJson, encodeJson } from '../../../lib/jobs/json.js';

fc.configureGlobal({ seed: 1, numRuns: 300 });

const encode = (value: unknown, maxBytes = 1_000_000) => encodeJson(value, 'data', maxBytes);
const json = fc.jsonValue({ stringUnit: 'binary', maxDepth: 4 });

test('any JSON value is encoded as JSON.stringify encodes it', () => {
  fc.assert(fc.property(json, (value) => void expect(encode(value)).toBe(JSON.stringify(value))));
});

test('the limit is exact, in bytes', () => {
  fc.assert(
    fc.property(json, (value) => {
      const bytes = Buffer.byteLength(JSON.stringify(value));
      expect(encode(value, bytes)).toBe(JSON.stringify(value));
      expect(() => encode(value, bytes - 1)).toThrow('too large');
    }),
  );
});

test('what JSON would lose is refused wherever it is, with its path', () => {
  const lossy = fc.constantFrom<unknown>(
    ...[NaN, Infinity, -Infinity, 1n, Symbol('s'), () => 1, new Map([[1, 2]]), new Set([1]), new WeakMap()],
    ...[/x/, new Error('x'), Promise.resolve(), new Date(NaN), Buffer.from('x'), new Uint8Array(1), new ArrayBuffer(1)],
  );
  const path = fc.array(fc.oneof(fc.stringMatching(/^[a-z]{1,6}$/), fc.nat(3)), { maxLength: 8 });
  fc.assert(
    fc.property(lossy, path, json, (bad, steps, sibling) => {
      const value = steps.reduceRight(
        (inner, step) =>
          typeof step === 'number' ? [...Array(step).fill(sibling), inner] : { _: sibling, [step]: inner },
        bad,
      );
      const shown = steps.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`)).join('');
      expect(() => encode(value)).toThrow(`data${shown} is `);
    }),
  );
});

test('undefined is kept at the top, left out of an object and refused in an array', () => {
  expect(decodeJson(encode(undefined))).toBeUndefined();
  expect(encode({ a: undefined, b: null })).toBe('{"b":null}');
  expect(() => encode([1, undefined])).toThrow('data[1]');
  expect(() => encode(Array(2))).toThrow('data[0]');
});

test('dates, class instances and values with toJSON are accepted', () => {
  class Dto {
    name = 'ada';
  }
  expect(decodeJson(encode([new Date(0), new Dto(), new URL('https://example.com/')]))).toEqual([
    '1970-01-01T00:00:00.000Z',
    { name: 'ada' },
    'https://example.com/',
  ]);
  expect(() => encode({ toJSON: () => new Map() })).toThrow('Map');
});

test('a repeated object is no cycle, but a cycle is refused', () => {
  const shared: any = { a: 1 };
  expect(encode([shared, shared])).toBe('[{"a":1},{"a":1}]');
  shared.self = [shared];
  expect(() => encode(shared)).toThrow('data.self[0] is a circular reference');
});

test('endless nesting and an exponential expansion are refused without being walked', () => {
  const nest = (depth: number, wrap: (inner: unknown) => unknown) => Array(depth).fill(0).reduce(wrap, 1);
  expect(() => encode(nest(100_000, (inner) => [inner]))).toThrow('levels deep');
  expect(() => encode(nest(100, (inner) => [inner, inner]))).toThrow('too large');
  expect(() => encode(nest(100, (inner) => ({ a: inner, b: inner })))).toThrow('too large');
});
