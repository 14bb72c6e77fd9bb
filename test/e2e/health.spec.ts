import { expect, jest, test } from '@jest/globals';
import { Controller, Get } from '@nestjs/common';
import { HealthCheck, HealthCheckService } from '@nestjs/terminus';
import { SolidQueueHealthIndicator } from 'nestjs-solid-queue';
import {
  createDatabase,
  describeEachDatabase,
  needs,
  onCleanup,
  startProxy,
  TestDatabase,
  until,
} from '../support/index.js';
import { bootQueue, heldHandler } from './helpers.js';

@Controller()
class HealthController {
  constructor(
    private readonly health: HealthCheckService,
    private readonly queue: SolidQueueHealthIndicator,
  ) {}

  @Get('ready')
  @HealthCheck()
  ready() {
    return this.health.check([() => this.queue.isHealthy('queue')]);
  }

  @Get('strict')
  @HealthCheck()
  strict() {
    return this.health.check([() => this.queue.isHealthy('queue', { maxQueueLatency: '50ms' })]);
  }

  @Get('live')
  @HealthCheck()
  live() {
    return this.health.check([() => this.queue.isAlive('queue')]);
  }
}

async function boot(kind, more: Parameters<typeof bootQueue>[1]) {
  const app = await bootQueue(kind, { http: true, controllers: [HealthController], ...more });
  const check = async (path: string) => {
    const response = await fetch(`${app.url}/${path}`);
    return { http: response.status, ...((await response.json()) as any).details.queue };
  };
  return Object.assign(app, { check });
}

describeEachDatabase('health over HTTP', (kind) => {
  test('is up during a long job, with the wake-up path and the workers, and no job data', async () => {
    const held = heldHandler();
    const { queue, check } = await boot(kind, { handler: held.handler, options: { wakeUpAdapter: 'in_process' } });
    await queue.add('charge', { card: 'secret-4242' });
    await until(() => held.jobs.length);

    const ready = await check('ready');
    expect(ready).toMatchObject({
      http: 200,
      status: 'up',
      wakeUp: { adapter: 'in_process', crossesProcesses: false, reason: expect.any(String) },
      workers: [{ queues: ['mail'], polling: { currentInterval: 25 } }],
    });
    expect(JSON.stringify(ready)).not.toContain('secret-4242');
    expect(await check('live')).toEqual({ http: 200, status: 'up' });
  });

  test('names a backlog without taking the process out of service', async () => {
    const { queue, check } = await boot(kind, { options: { wakeUpAdapter: 'in_process' } });
    await queue.add('later', {}, { delay: '1h' });
    expect(await check('strict')).toMatchObject({ http: 200, status: 'up', workers: [] });

    await queue.add('waiting');
    await until(async () => (await check('strict')).status !== 'up');
    expect(await check('strict')).toMatchObject({
      http: 200,
      status: 'degraded',
      message: expect.stringContaining('mail'),
    });
  });

  test('names the worst backlog first, and says that there are more', async () => {
    const { solidQueue, check } = await boot(kind, { options: { workers: false } });
    await solidQueue.queue('m-worst').add('waiting');
    await until(async () => (await check('strict')).message?.includes('m-worst'));
    for (const letter of 'abcdefghijnopqrstuvw') await solidQueue.queue(letter).add('waiting');

    await until(async () => (await check('strict')).message.includes('and 16 more'));
    expect((await check('strict')).message).toMatch(/ms in m-worst \(/);
  });

  test('is down but alive while the process drains', async () => {
    const held = heldHandler();
    const { queue, check, close } = await boot(kind, { handler: held.handler, options: { shutdownTimeout: '30s' } });
    await queue.add('a');
    await until(() => held.jobs.length);

    const closing = close();
    await until(async () => (await check('ready')).http === 503);
    expect((await check('ready')).message).toContain('draining');
    expect((await check('live')).http).toBe(200);
    held.release();
    await closing;
  });

  test('is down once the schema is too new', async () => {
    const { database, check } = await boot(kind, {});
    await database.query(
      `UPDATE solid_queue${kind === 'postgres' ? '.' : '_'}meta SET version = 99, compatible_from = 99`,
    );
    expect(await check('ready')).toMatchObject({ http: 503, status: 'down', message: expect.stringContaining('99') });
  });
});

for (const kind of ['postgres', 'mysql'] as const) {
  needs(kind).test(`health is down but alive while ${kind} is silent, and up afterwards`, async () => {
    const proxy = await startProxy((await createDatabase(kind)).url);
    const { check } = await boot(kind, { database: new TestDatabase(proxy.url), handler() {} });
    expect((await check('ready')).http).toBe(200);

    proxy.silence();
    expect(await check('ready')).toMatchObject({ http: 503, status: 'down' });
    expect(await check('live')).toEqual({ http: 200, status: 'up' });

    proxy.heal();
    await until(async () => (await check('ready')).http === 200);
  });
}

needs('postgres').test('isAlive is down when one poll has gone on for minutes', async () => {
  const proxy = await startProxy((await createDatabase()).url);
  const { check } = await boot('postgres', { database: new TestDatabase(proxy.url), handler() {} });
  proxy.silence();

  // No real poll outlasts its deadline, so the clock jumps while one waits.
  const now = performance.now.bind(performance);
  const clock = jest.spyOn(performance, 'now');
  onCleanup(() => clock.mockRestore());
  const stalled = await until(async () => {
    clock.mockImplementation(() => now() + 600_000);
    const live = await check('live').finally(() => clock.mockImplementation(now));
    return live.http === 503 && live;
  });
  expect(stalled.message).toContain('stopped making progress');

  proxy.heal();
  expect((await check('live')).http).toBe(200);
});
