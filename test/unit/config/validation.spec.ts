import { expect, test } from '@jest/globals';
import { jobOptionsSchema } from '../../../lib/jobs/job-options.js';
import { checkName, checkQueueName, validate } from '../../../lib/jobs/validation.js';
import { refusal } from './refusal.js';

const refused = (options: unknown) => refusal(() => validate(jobOptionsSchema, options, 'job options'));

test('one message names each bad path, what was given and what is accepted', () => {
  expect(refused({ attempts: 0, priority: 'high', backoff: { type: 'linear', delay: '1s' } }).split('\n')).toEqual([
    'Invalid job options:',
    "  - priority: got 'high'; expected a number",
    '  - attempts: got 0; expected at least 1',
    "  - backoff.type: got 'linear'; expected 'fixed' or 'exponential'",
  ]);
});

test('a value that fits no form lists every form', () => {
  expect(refused({ backoff: true })).toMatch(/backoff: got true; expected a number of milliseconds.*; or an object/);
});

test('a flag in place of an object gets the keys of that object', () => {
  expect(refused({ unique: true })).toContain('unique: got true; expected an object: { key, group, while, debounce }');
});

test('holding a key on failure is refused for a job that is not ordered', () => {
  expect(refused({ concurrencyLimit: { key: 'a', onFailure: 'hold' } })).toContain(
    'ordered: got nothing; expected true',
  );
});

test('an unknown key gets the nearest name, or all of them', () => {
  expect(refused({ atempts: 3 })).toContain("atempts: unknown option; did you mean 'attempts'?");
  expect(refused({ rate_limit: {} })).toContain("did you mean 'rateLimit'?");
  expect(refused({ backoff: { type: 'fixed', delay: 1, maxdelay: 2 } })).toContain("did you mean 'maxDelay'?");
  expect(refused({ colour: 'red' })).toMatch(/colour: unknown option; accepted: delay, runAt, /);
  expect(refused({ constructor: 1 })).toContain('constructor: unknown option');
});

test.each([
  ['jobId', 'unique'],
  ['deduplication', 'unique'],
  ['removeOnComplete', 'retention'],
  ['removeOnFail', 'retention'],
  ['limiter', 'rateLimit'],
  ['repeat', 'recurring'],
  ['connection', 'dataSource'],
  ['lifo', 'priority'],
])("BullMQ's %s names our %s", (theirs, ours) => {
  expect(refused({ [theirs]: 1 })).toMatch(new RegExp(`${theirs}: this is BullMQ's option; .*${ours}`));
});

test('metadata, keys and credentials are never shown', () => {
  const message = refused({
    metadata: 'hunter2',
    unique: { key: 'hunter2'.repeat(200) },
    delay: 'postgres://app:hunter2@db/app',
    timeout: 'host=db password=hunter2',
  });
  expect(message.split('\n')).toHaveLength(5);
  expect(message).not.toContain('hunter2');
});

test('a message stays short and on its own lines, whatever was given', () => {
  const many = Object.fromEntries(Array.from({ length: 500 }, (_, index) => [`key${index}`, 1]));
  expect(refused(many)).toMatch(/and 450 more$/);
  expect(refused({ delay: 'x'.repeat(1e6) }).length).toBeLessThan(400);
  expect(refused({ 'a\nb': 1 })).not.toContain('\n');
});

test.each(['mail', 'Billing::Invoice', 'a b', "it's", '注文', '😀'.repeat(200)])('%p is a name', (name) => {
  expect(checkName(name, 'job name')).toBe(name);
  expect(checkQueueName(name)).toBe(name);
});

test.each(['', 'x'.repeat(201), 'a\n', 'a\0b', '\ud800', 7, undefined])('%p is no name', (name) => {
  expect(refusal(() => checkName(name, 'job name'))).toMatch(/^Invalid job name: .*1 to 200 characters/);
  expect(refusal(() => checkQueueName(name))).toMatch(/^Invalid queue name: .*1 to 200 characters/);
});

test.each(['mail*', '*', ':recurring'])("%p is a job's name but not a queue's", (name) => {
  expect(checkName(name, 'job name')).toBe(name);
  expect(refusal(() => checkQueueName(name))).toContain("no '*' and no leading ':'");
});
