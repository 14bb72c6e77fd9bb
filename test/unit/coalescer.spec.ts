import { AsyncLocalStorage } from 'node:async_hooks';
import { expect, test } from '@jest/globals';
import { Coalescer, type CoalescerLimit } from '../../lib/support/coalescer.js';
import { gate, until } from '../support/until.js';

/** Doubles numbers, after `before` has seen their group. */
function doubler(before: (items: number[]) => unknown = () => {}, limit?: CoalescerLimit<number>) {
  const groups: number[][] = [];
  const coalescer = new Coalescer<number, number>(async (group) => {
    groups.push(group.map((call) => call.item));
    await before(groups.at(-1));
    for (const call of group) call.resolve(call.item * 2);
  }, limit);
  return {
    coalescer,
    groups,
    submit: (...items: number[]) => Promise.all(items.map((item) => coalescer.submit(item))),
  };
}

test('calls made together share a group, and each gets its own answer', async () => {
  const { submit, groups } = doubler();
  expect(await submit(1, 2, 3)).toEqual([2, 4, 6]);
  expect(groups).toEqual([[1, 2, 3]]);
});

test('calls that arrive while a group is in flight all go in the next', async () => {
  const { opened, open } = gate();
  const { submit, groups } = doubler(() => opened);
  const answers = [submit(1)];
  await until(() => groups.length);
  answers.push(submit(2));
  await new Promise(setImmediate);
  answers.push(submit(3));
  expect(groups).toEqual([[1]]);

  open();
  expect(await Promise.all(answers)).toEqual([[2], [4], [6]]);
  expect(groups).toEqual([[1], [2, 3]]);
});

test('callers that each submit again on their answer stay in one group, and none is left waiting', async () => {
  const { submit, groups } = doubler();
  await Promise.all(
    [1, 2, 3].map((item) =>
      submit(item)
        .then(() => submit(item))
        .then(() => submit(item)),
    ),
  );
  expect(groups).toEqual(Array(3).fill([1, 2, 3]));
});

test('a group ends at the weight limit, and an item over it still goes', async () => {
  const { submit, groups } = doubler(undefined, { max: 10, weigh: (item) => item });
  await submit(4, 6, 50, 1, 2);
  expect(groups).toEqual([[4, 6], [50], [1, 2]]);
});

test('a failure rejects its own group only', async () => {
  const { submit } = doubler((items) => items.includes(13) && Promise.reject(new Error('unlucky')), {
    max: 2,
    weigh: () => 1,
  });
  const results = await Promise.allSettled([submit(1), submit(13), submit(3)]);
  expect(results.map((result) => result.status)).toEqual(['rejected', 'rejected', 'fulfilled']);
  expect(await submit(4)).toEqual([8]);
});

test("a group never runs in a caller's async context", async () => {
  const storage = new AsyncLocalStorage<string>();
  const seen = [];
  const { submit } = doubler(() => seen.push(storage.getStore()));
  for (const caller of ['first', 'second']) await storage.run(caller, () => submit(1));
  expect(seen).toEqual([undefined, undefined]);
});

test('idle waits for calls in flight and for those behind them', async () => {
  const { opened, open } = gate();
  const { coalescer, submit, groups } = doubler(() => opened);
  await coalescer.idle();

  void submit(1);
  await until(() => groups.length);
  const groupsAtIdle = coalescer.idle().then(() => groups.length);
  void submit(2);
  open();
  expect(await groupsAtIdle).toBe(2);
});
