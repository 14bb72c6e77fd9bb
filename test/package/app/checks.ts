// What leans on Nest's or TypeORM's version. Each app runs this with its own Jest, as app.spec.ts.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, expect, jest, test } from '@jest/globals';
import {
  type CallHandler,
  type ExecutionContext,
  Global,
  Inject,
  Injectable,
  Module,
  type ModuleMetadata,
  Scope,
  UseInterceptors,
} from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { Test, type TestingModule } from '@nestjs/testing';
import { getDataSourceToken, TypeOrmModule } from '@nestjs/typeorm';
import {
  Job,
  JOB_REF,
  Processor,
  SolidQueue,
  SolidQueueModule,
  type SolidQueueOptions,
  WakeUpSelector,
} from 'nestjs-solid-queue';
import { SolidQueueDashboardModule } from 'nestjs-solid-queue/dashboard';
import { SolidQueueTester, SolidQueueTestingModule } from 'nestjs-solid-queue/testing';
import { map } from 'rxjs';
import { DataSource } from 'typeorm';

jest.setTimeout(60_000);

const database = JSON.parse(process.env.DATABASE_OPTIONS!);
let app: TestingModule | undefined;

async function boot({ imports = [], providers }: ModuleMetadata, options: SolidQueueOptions = {}) {
  const name = options.dataSource as string | undefined;
  app = await Test.createTestingModule({
    imports: [TypeOrmModule.forRoot({ ...database, name }), SolidQueueModule.forRoot(options), ...imports],
    providers,
  }).compile();
  await app.init();
  return app.get(SolidQueue);
}

async function close() {
  await app?.close();
  app = undefined;
}
afterEach(close);

async function resultOf(solidQueue: SolidQueue, queue: string, data?: unknown) {
  return solidQueue.waitFor((await solidQueue.queue(queue).add('job', data)).id);
}

function echoOn(queue: string) {
  @Processor(queue)
  class Echo {
    process(job: Job) {
      return job.data;
    }
  }
  return Echo;
}

test('workers start after every module has booted, and drain before any is destroyed', async () => {
  const steps: string[] = [];
  const hooks = (name: string) => ({
    provide: name,
    useValue: {
      onApplicationBootstrap: () => sleep(20).then(() => steps.push('booted')),
      onModuleDestroy: () => steps.push('destroyed'),
    },
  });

  @Processor('order')
  class Slow {
    constructor(
      private readonly solidQueue: SolidQueue,
      private readonly db: DataSource,
    ) {}

    async onModuleInit() {
      this.solidQueue.events.on('workers.started', () => void steps.push('started'));
      await this.solidQueue.queue('order').add('job');
    }

    async process() {
      const stopping = new Promise<void>((resolve) => this.solidQueue.events.on('workers.stopping', () => resolve()));
      running = true;
      await stopping;
      await this.db.query('SELECT 1');
      steps.push('finished');
    }
  }
  @Module({ providers: [hooks('feature'), Slow] })
  class Feature {}
  @Global()
  @Module({ providers: [hooks('global')] })
  class Everywhere {}

  let running = false;
  await boot({ imports: [Feature, Everywhere], providers: [hooks('root')] });
  while (!running) await sleep(10);
  await close();
  expect(steps.join(' ')).toBe('booted booted booted started finished destroyed destroyed destroyed');
});

test('each job gets its own request scope', async () => {
  @Injectable({ scope: Scope.REQUEST })
  class Tenant {
    constructor(@Inject(JOB_REF) readonly job: Job<string>) {}
  }
  @Processor('scoped', { concurrency: 2 })
  class Scoped {
    constructor(private readonly tenant: Tenant) {}

    process() {
      return this.tenant.job.data;
    }
  }

  const solidQueue = await boot({ providers: [Scoped, Tenant] });
  expect(await Promise.all(['a', 'b'].map((tenant) => resultOf(solidQueue, 'scoped', tenant)))).toEqual(['a', 'b']);
});

test("a processor's interceptors run, and the app's global guards do not", async () => {
  @Injectable()
  class Wrap {
    intercept(context: ExecutionContext, next: CallHandler) {
      return next.handle().pipe(map((result) => `${context.getType()}(${result})`));
    }
  }
  @Processor('intercepted')
  class Intercepted {
    @UseInterceptors(Wrap)
    process(job: Job) {
      return job.data;
    }
  }

  const solidQueue = await boot({
    providers: [Intercepted, { provide: APP_GUARD, useValue: { canActivate: () => false } }],
  });
  expect(await resultOf(solidQueue, 'intercepted', 'data')).toBe('job(data)');
});

test('an add in a nested transaction of a named data source stands or falls with its savepoint', async () => {
  const solidQueue = await boot({ providers: [echoOn('nested')] }, { dataSource: 'jobs' });
  const queue = solidQueue.queue('nested');

  const { id } = await app!.get<DataSource>(getDataSourceToken('jobs')).transaction(async (outer) => {
    const undone = outer.transaction(async (manager) => {
      await queue.add('job', 'undone', { manager });
      throw new Error('Undo it.');
    });
    await expect(undone).rejects.toThrow('Undo it.');
    return outer.transaction((manager) => queue.add('job', 'kept', { manager }));
  });

  expect(await solidQueue.waitFor(id)).toBe('kept');
  expect((await solidQueue.list({ queue: 'nested' })).jobs.map(({ data }) => data)).toEqual(['kept']);
});

test('Redis, whose client is loaded only when needed, is the wake-up path where it has a URL', async () => {
  await boot({}, { redisUrl: process.env.REDIS_URL, wakeUpAdapter: 'redis' });
  expect(await app!.get(WakeUpSelector).capability()).toMatchObject({ adapter: 'redis', crossesProcesses: true });
});

test('the testing module holds jobs until they are drained, beside the dashboard', async () => {
  const dashboard = SolidQueueDashboardModule.register({ guards: [{ canActivate: () => true }] });
  const solidQueue = await boot({ imports: [SolidQueueTestingModule, dashboard], providers: [echoOn('held')] });
  const tester = app!.get(SolidQueueTester);

  const { id } = await solidQueue.queue('held').add('job', 'data');
  expect((await solidQueue.stats()).workers).toEqual([]);
  expect(await tester.enqueued()).toMatchObject([{ id, state: 'ready' }]);
  await tester.drain();
  expect(await solidQueue.getJob(id)).toMatchObject({ state: 'completed', result: 'data' });
});
