import { AsyncLocalStorage } from 'node:async_hooks';
import { afterEach, beforeEach, describe, expect, jest, test } from '@jest/globals';
import fc from 'fast-check';
import { InProcessWakeUp } from '../../lib/wake-up/in-process-wake-up.js';
import { RedisWakeUp } from '../../lib/wake-up/redis-wake-up.js';
import { SignalFormat } from '../../lib/wake-up/signal-format.js';
import { timings } from '../../lib/wake-up/timings.js';
import { WakeUpSelector } from '../../lib/wake-up/wake-up-selector.js';
import { captureLogs } from '../support/index.js';
import { never } from '../wake-up/support.js';

beforeEach(() => void jest.useFakeTimers({ doNotFake: ['queueMicrotask', 'nextTick'] }));
afterEach(() => void jest.useRealTimers());

const pass = (ms: number) => jest.advanceTimersByTimeAsync(ms);
const sqlite = { namespace: '0123456789abcdef', databaseName: 'SQLite', notifications: undefined };

function selectorFor(wakeUpAdapter: any, environment: () => Promise<any> = async () => sqlite) {
  return new WakeUpSelector({ wakeUpAdapter, redisUrl: undefined, listenUrl: undefined }, { environment });
}

function adapter(overrides: object = {}) {
  const sent: string[][] = [];
  return { sent, signal: (queues: string[]) => sent.push(queues), subscribe: jest.fn(), ...overrides };
}

describe('a payload', () => {
  const [ours, theirs] = [new SignalFormat('a'), new SignalFormat('a')];

  test('fits a NOTIFY, and names the same queues or all of them', () => {
    const names = fc.array(fc.string({ unit: 'binary', maxLength: 200, size: 'max' }), {
      minLength: 1,
      size: 'medium',
    });
    const property = fc.property(names, (queues) => {
      const { payload } = ours.encode(queues);
      expect(Buffer.byteLength(payload)).toBeLessThan(8000);
      expect(ours.decode(payload)).toBe('echo');
      const large = Buffer.byteLength(JSON.stringify(queues)) > 7900;
      expect(large ? [queues, 'all'] : [queues]).toContainEqual(theirs.decode(payload));
    });
    fc.assert(property, { seed: 7, numRuns: 100 });
  });

  test.each(['', 'hello', '{}', '[1,2]', 'null'])('that reads %j wakes every queue', (payload) => {
    expect(ours.decode(payload)).toBe('all');
  });
});

describe('coalescing', () => {
  test('sends the first signal at once and merges the rest into one when the window ends', async () => {
    const given = adapter();
    const selector = selectorFor(given);
    for (const queue of ['a', 'b', ':claims', 'b']) selector.signal([queue]);
    expect(given.sent).toEqual([['a']]);
    await pass(timings.window);
    expect(given.sent).toEqual([['a'], ['b', ':claims']]);
    await pass(1000);
    expect(given.sent).toHaveLength(2);
  });

  test('is bounded by time, and never strands a signal', async () => {
    const steps = fc.array(fc.integer({ min: 0, max: 8 }), { minLength: 1, maxLength: 30 });
    const property = fc.asyncProperty(steps, async (gaps) => {
      const given = adapter();
      const selector = selectorFor(given);
      const start = performance.now();
      for (const [index, gap] of gaps.entries()) {
        if (gap) await pass(gap);
        selector.signal([`q${index}`]);
      }
      await pass(timings.window);
      expect(given.sent.flat()).toEqual(gaps.map((_, index) => `q${index}`));
      expect(given.sent.length).toBeLessThanOrEqual((performance.now() - start) / timings.window + 1);
      await selector.close();
    });
    await fc.assert(property, { seed: 11, numRuns: 25 });
  });

  test('holds one merged signal behind a send that hangs', async () => {
    const signal = jest.fn<(queues: string[]) => Promise<never>>(never);
    const selector = selectorFor(adapter({ signal }));
    for (let index = 0; index < 10_000; index++) selector.signal([`q${index % 2}`]);
    await pass(timings.deadline + timings.windowAfterFailure);
    expect(signal.mock.calls).toEqual([[['q0']], [['q1', 'q0']]]);
  });

  test('closing sends the last signal, gives up on one that hangs, and leaves no timer', async () => {
    const signal = jest.fn<(queues: string[]) => Promise<never>>(never);
    const selector = selectorFor(adapter({ signal, close: never, subscribe: never, capability: never }));
    selector.subscribe(() => {});
    selector.signal(['a']);
    selector.signal(['b']);
    const closed = selector.close();
    await pass(2 * timings.flush + 10);
    await closed;
    selector.signal(['late']);
    expect(signal.mock.calls).toEqual([[['a']], [['b']]]);
    expect(jest.getTimerCount()).toBe(0);
  });

  test("an adapter does not run in the enqueuer's async context", () => {
    const context = new AsyncLocalStorage();
    const seen: unknown[] = [];
    const selector = selectorFor(adapter({ signal: () => seen.push(context.getStore() ?? 'none') }));
    context.run('transaction', () => selector.signal(['a']));
    expect(seen).toEqual(['none']);
  });
});

describe('an adapter object', () => {
  const reported = { adapter: 'redis', crossesProcesses: true, measuredFloorMs: 3, reason: 'ours' };

  test('that reports nothing is configured, and assumed to cross processes', async () => {
    expect(await selectorFor(adapter()).capability()).toMatchObject({ adapter: 'configured', crossesProcesses: true });
  });

  test.each([reported, () => reported, async () => reported])('keeps the capability %p', async (capability) => {
    expect(await selectorFor(adapter({ capability })).capability()).toEqual(reported);
  });

  test('is asked again, and workers are woken when its answer changes', async () => {
    let capability = reported;
    const selector = selectorFor(adapter({ capability: () => capability }));
    const woken = jest.fn();
    selector.subscribe(woken);
    await selector.capability();
    woken.mockClear();
    capability = { ...reported, crossesProcesses: false };
    await pass(timings.checkEvery);
    expect([selector.current(), woken.mock.calls]).toEqual([capability, [[undefined]]]);
  });

  test('is subscribed to once, and only for workers', async () => {
    const given = adapter();
    const selector = selectorFor(given);
    await selector.capability();
    expect(given.subscribe).not.toHaveBeenCalled();
    const woken = jest.fn();
    selector.subscribe(() => {});
    selector.subscribe(woken);
    expect(given.subscribe).toHaveBeenCalledTimes(1);
    (given.subscribe.mock.calls[0][0] as any)(['mail']);
    expect(woken).toHaveBeenLastCalledWith(['mail']);
  });

  test('whose subscribe fails gives polling and one warning, until a retry succeeds', async () => {
    const logs = captureLogs();
    let failures = 2;
    const subscribe = () => {
      if (failures-- > 0) throw new Error('bus is down');
    };
    const selector = selectorFor(adapter({ subscribe }));
    selector.subscribe(() => {});
    expect(await selector.capability()).toMatchObject({ adapter: 'polling', reason: expect.stringMatching(/bus is/) });
    await pass(3 * timings.firstRetry);
    expect([selector.current()?.adapter, selector.degraded()]).toEqual(['configured', false]);
    expect(logs.warnings).toEqual([expect.stringContaining('solid_queue.wake_up.unavailable')]);
  });

  test('InProcessWakeUp calls its subscribers until they leave', () => {
    const [subject, heard] = [new InProcessWakeUp(), jest.fn()];
    const leave = subject.subscribe(heard);
    subject.signal(['a']);
    leave();
    subject.signal(['b']);
    expect(heard.mock.calls).toEqual([[['a']]]);
  });

  test('RedisWakeUp refuses to guess an address, and a namespace that is no channel name', () => {
    for (const options of [undefined, '', 'redis://', {}]) expect(() => new RedisWakeUp(options as any)).toThrow(/url/);
    expect(() => new RedisWakeUp({ url: 'redis://127.0.0.1:1', namespace: 'a b' })).toThrow(/namespace.*"a b"/);
  });
});

describe('the selector', () => {
  test('asks nothing of the database until first needed, and then once', async () => {
    const environment = jest.fn(async () => sqlite);
    const selector = selectorFor('automatic', environment);
    await pass(60_000);
    expect([selector.current(), selector.degraded(), environment.mock.calls]).toEqual([undefined, false, []]);
    selector.signal(['a']);
    await Promise.all([selector.capability(), selector.capability()]);
    await pass(60_000);
    expect(environment).toHaveBeenCalledTimes(1);
  });

  test.each([
    ['rejects', () => Promise.reject(new Error('no route to postgres://me:secret@db'))],
    ['hangs', never],
  ])('degrades while the database %s, and recovers within 20 s', async (_, unreachable) => {
    const logs = captureLogs();
    let environment: () => Promise<any> = unreachable;
    const selector = selectorFor('automatic', () => environment());
    const capability = selector.capability();
    await pass(120_000);
    expect(await capability).toMatchObject({ adapter: 'polling', reason: expect.stringMatching(/not be reached/) });
    expect(selector.degraded()).toBe(true);
    environment = async () => sqlite;
    await pass(20_000);
    expect(selector.degraded()).toBe(false);
    expect(logs.warnings).toHaveLength(1);
    expect(logs.text).not.toContain('secret');
  });

  test("reports the workers' longest wait as polling's floor, and warns of it only once a worker runs", async () => {
    const logs = captureLogs();
    const selector = selectorFor('automatic');
    expect(await selector.capability()).toMatchObject({ adapter: 'polling', measuredFloorMs: 1000 });
    expect(logs.warnings).toEqual([]);
    selector.reportWaits(() => 730);
    selector.subscribe(() => {})();
    selector.subscribe(() => {});
    expect(selector.current()?.measuredFloorMs).toBe(730);
    expect(logs.warnings).toEqual([expect.stringMatching(/wake_up\.polling.*SQLite.*730 ms/)]);
  });

  test('a listener that throws stops neither the signal nor the other listeners', () => {
    const [selector, heard] = [selectorFor('in_process'), jest.fn()];
    selector.subscribe(() => {
      throw new Error('broken');
    });
    selector.subscribe(heard);
    selector.signal(['a']);
    expect(heard).toHaveBeenCalledWith(['a']);
  });

  test('the longest check and retry, with their deadlines, fit in 20 s', () => {
    expect(timings.checkEvery + timings.deadline).toBeLessThan(20_000);
    expect(timings.longestRetry + 2 * timings.deadline).toBeLessThan(20_000);
  });
});
