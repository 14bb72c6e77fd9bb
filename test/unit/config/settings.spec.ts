import { describe, expect, test } from '@jest/globals';
import { ConfigModule } from '@nestjs/config';
import { Test } from '@nestjs/testing';
import { DataSource } from 'typeorm';
import { resolveSettings } from '../../../lib/config/resolve-settings.js';
import { solidQueueConfig } from '../../../lib/config/solid-queue.config.js';
import { setEnv } from '../../support/index.js';
import { refusal } from './refusal.js';

const DAY = 86_400_000;
const resolved = (options?: unknown, env = {}) => resolveSettings(options, env);
const refused = (options?: unknown, env = {}) => refusal(() => resolveSettings(options, env));
const task = { schedule: 'every hour', name: 'sweep' };

test('the defaults', () => {
  expect(resolved()).toEqual({
    schema: 'solid_queue',
    migrate: true,
    wakeUpAdapter: 'automatic',
    polling: {
      baseInterval: 100,
      adaptive: true,
      minInterval: 50,
      backoffFactor: 1.5,
      speedupFactor: 0.7,
      windowSize: 10,
    },
    workers: 'default',
    autoStart: true,
    recurring: {},
    defaultJobOptions: {},
    hooks: {},
    heartbeatInterval: 5000,
    aliveThreshold: 20_000,
    shutdownTimeout: 15_000,
    retention: { completed: DAY, failed: Infinity, cancelled: DAY },
    maxPayloadBytes: 4 * 1024 * 1024,
  });
});

test('data sources, adapters and a hooks provider are kept by identity', () => {
  class Hooks {
    tenant = 'a';
    onEnqueue() {}
  }
  const wakeUpAdapter = { signal() {}, subscribe() {} };
  const hooks = new Hooks();
  for (const dataSource of [new DataSource({ type: 'postgres' }), { type: 'postgres' }, 'reports']) {
    const settings = resolved({ dataSource, wakeUpAdapter, hooks });
    expect(settings.dataSource).toBe(dataSource);
    expect(settings.wakeUpAdapter).toBe(wakeUpAdapter);
    expect(settings.hooks).toBe(hooks);
  }
});

test('cancelled jobs stay as long as completed ones, but at least a day', () => {
  expect(resolved({ retention: { completed: 0 } }).retention).toEqual({
    completed: 0,
    failed: Infinity,
    cancelled: DAY,
  });
  expect(resolved({ retention: { completed: '7d' } }).retention.cancelled).toBe(7 * DAY);
  expect(resolved({ retention: { completed: 'forever', cancelled: 0 } }).retention).toMatchObject({
    completed: Infinity,
    cancelled: 0,
  });
});

describe('polling', () => {
  test("a worker overrides the module's settings key by key", () => {
    const { workers } = resolved({
      adaptivePolling: { maxInterval: '2s', windowSize: 20 },
      workers: [
        { queues: 'critical', concurrency: 5, adaptivePolling: { minInterval: 10, windowSize: undefined } },
        { queues: ['mail', 'reports*'], pollingInterval: '1s', adaptivePolling: false },
        {},
      ],
    });
    expect(workers).toMatchObject([
      { queues: ['critical'], concurrency: 5, polling: { minInterval: 10, maxInterval: 2000, windowSize: 20 } },
      { queues: ['mail', 'reports*'], polling: { baseInterval: 1000, adaptive: false } },
      { queues: ['*'], concurrency: undefined, processes: 1, polling: { minInterval: 50, adaptive: true } },
    ]);
  });

  test('the default minimum gives way to a given base or maximum', () => {
    expect(resolved({ pollingInterval: 10 }).polling.minInterval).toBe(10);
    expect(resolved({ adaptivePolling: { maxInterval: 20 } }).polling.minInterval).toBe(20);
  });

  test('under NODE_ENV=test adaptation is off unless asked for', () => {
    const adaptive = (adaptivePolling?: unknown) =>
      resolved({ adaptivePolling }, { NODE_ENV: 'test' }).polling.adaptive;
    expect([adaptive(), adaptive(true), adaptive({ windowSize: 5 })]).toEqual([false, true, true]);
  });
});

test.each<[unknown, RegExp]>([
  [null, /options: got null; expected an object/],
  [{ adaptivePolling: { minInterval: 0.05 } }, /adaptivePolling.minInterval: got 0.05; .*did you mean '50ms'\?/],
  [{ pollingInterval: 0 }, /pollingInterval: got 0; expected a duration from 1ms/],
  [{ adaptivePolling: { maxInterval: '6m' } }, /maxInterval: got '6m'; expected a duration from 1ms to 5m/],
  [{ adaptivePolling: { minInterval: '2s', maxInterval: '1s' } }, /minInterval to be at most maxInterval/],
  [{ adaptivePolling: { maxInterval: '1s' }, workers: [{ adaptivePolling: { minInterval: '2s' } }] }, /workers\[0\]/],
  [{ adaptivePolling: { backoffFactor: 1 } }, /backoffFactor: got 1; expected a number above 1, at most 5/],
  [{ adaptivePolling: { speedupFactor: 1 } }, /speedupFactor: got 1; expected a number of at least 0.1, below 1/],
  [{ adaptivePolling: { windowSize: 3.5 } }, /windowSize: got 3.5; expected a whole number from 3 to 1000/],
  [{ wakeUpAdapter: 'kafka' }, /got 'kafka'; expected 'automatic', 'in_process', 'postgresql', 'redis', or an object/],
  [{ wakeUpAdapter: { signal() {} } }, /signal\(\) and subscribe\(\)/],
  [{ schema: 'a"; drop' }, /schema: got .*lower-case letters/],
  [{ schema: 'pg_jobs' }, /schema: got 'pg_jobs'/],
  [{ heartbeatInterval: '15s' }, /aliveThreshold: got 20000ms; expected at least twice heartbeatInterval/],
  [{ workers: [] }, /workers: got an empty list; expected .*at least one worker/],
  [{ workers: true }, /workers: got true; expected false; or a list/],
  [{ workers: [{ queues: 'a*b' }] }, /workers\[0\].queues: got 'a\*b'; .*'prefix\*'/],
  [{ workers: [{ queue: 'a' }] }, /workers\[0\].queue: unknown option; did you mean 'queues'\?/],
  [{ workers: [{ concurrency: 0 }] }, /workers\[0\].concurrency: got 0/],
  [{ workers: [{}], configFile: 'queue.yml' }, /configFile: got workers too/],
  [{ hooks: { onEnque() {} } }, /hooks.onEnque: unknown option; did you mean 'onEnqueue'\?/],
  [{ defaultJobOptions: { removeOnComplete: true } }, /defaultJobOptions.removeOnComplete: .*retention/],
  [{ recurring: { a: { ...task, schedule: 'often' } } }, /recurring.a.schedule: got 'often'; .*'every 10 minutes'/],
  [{ recurring: { a: { ...task, timeZone: 'PST' } } }, /recurring.a.timeZone: got 'PST'; expected an IANA/],
  [{ recurring: { a: { ...task, options: { runAt: new Date() } } } }, /recurring.a.options.runAt/],
  [{ recurring: { '': task } }, /recurring\[''\]: not a valid key/],
])('%j is refused', (options, message) => {
  expect(refused(options)).toMatch(message);
});

test('bad values and conflicts come in one message, without credentials', () => {
  const message = refused({
    dataSource: 'postgres://app:hunter2@db/app',
    redisUrl: 'default:hunter2@cache:6379',
    listenUrl: 'mysql://app:hunter2@db/app',
    aliveThreshold: '1s',
  });
  expect(message).toMatch(/dataSource: .*\n.*redisUrl: .*\n.*listenUrl: .*\n.*aliveThreshold: /);
  expect(message).not.toContain('hunter2');
});

test('a bad value causes no false conflict with its default', () => {
  expect(refused({ heartbeatInterval: 'fast', aliveThreshold: '1s' })).not.toContain('aliveThreshold');
});

describe('the environment', () => {
  test('fills in what code leaves out', () => {
    const env = {
      SOLID_QUEUE_REDIS_URL: 'redis://cache',
      SOLID_QUEUE_LISTEN_URL: '',
      SOLID_QUEUE_SCHEMA: 'from_env',
      SOLID_QUEUE_MIGRATE: 'No',
      SOLID_QUEUE_POLLING_INTERVAL: '250',
      SOLID_QUEUE_ADAPTIVE_POLLING_MAX_INTERVAL: '2s',
      SOLID_QUEUE_RETENTION_FAILED: '30d',
      SOLID_QUEUE_PORT: 'tcp://a-service:80',
    };
    expect(resolved({ schema: 'from_code', redisUrl: undefined, retention: { completed: 0 } }, env)).toMatchObject({
      redisUrl: 'redis://cache',
      listenUrl: undefined,
      schema: 'from_code',
      migrate: false,
      polling: { baseInterval: 250, maxInterval: 2000 },
      retention: { completed: 0, failed: 30 * DAY },
    });
  });

  test('turns workers and schedules off over code, but never on', () => {
    const options = { workers: [{}], recurring: { task } };
    expect(resolved(options, { SOLID_QUEUE_WORKERS: 'false' })).toMatchObject({ workers: false, recurring: false });
    expect(resolved(options, { SOLID_QUEUE_SKIP_RECURRING: 'true' })).toMatchObject({
      workers: [{}],
      recurring: false,
    });
    expect(resolved(options, { SOLID_QUEUE_SKIP_RECURRING: 'false' }).recurring).toEqual({ task });
    expect(resolved({ workers: false }, { SOLID_QUEUE_WORKERS: 'true' }).workers).toBe(false);
  });

  test('a bad variable is named', () => {
    const message = refused({}, { SOLID_QUEUE_WORKERS: 'flase', SOLID_QUEUE_REDIS_URL: 'u:hunter2@cache' });
    expect(message).toContain("SOLID_QUEUE_WORKERS: got 'flase'; expected true or false");
    expect(message).toContain('SOLID_QUEUE_REDIS_URL: got a string; expected a redis://');
  });

  test('solidQueueConfig gives @nestjs/config options that resolve to the same settings', async () => {
    const env = {
      SOLID_QUEUE_SKIP_RECURRING: '1',
      SOLID_QUEUE_RETENTION_COMPLETED: 'forever',
      SOLID_QUEUE_SCHEMA: 'q',
    };
    setEnv(env);
    const module = await Test.createTestingModule({ imports: [ConfigModule.forFeature(solidQueueConfig)] }).compile();
    const options = module.get(solidQueueConfig.KEY);
    expect(options).toEqual({ recurring: false, retention: { completed: Infinity }, schema: 'q' });
    expect(resolved(options)).toEqual(resolved({}, env));
  });
});
