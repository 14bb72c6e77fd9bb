import { AsyncLocalStorage } from 'node:async_hooks';
import { expect, test } from '@jest/globals';
import { Inject, Injectable, Module, Scope, UseInterceptors } from '@nestjs/common';
import { APP_FILTER, APP_GUARD, APP_INTERCEPTOR, APP_PIPE } from '@nestjs/core';
import { defineJob, JOB_REF, OnJobEvent, Process, Processor } from 'nestjs-solid-queue';
import { map } from 'rxjs';
import { describeEachDatabase, gate, until } from '../support/index.js';
import { afterMorePolls, bootQueue, fail, processorOf, reaches, refusal } from './helpers.js';

@Processor('mail')
class WelcomeMailer {
  @Process('welcome')
  welcome() {
    return 'welcome handler';
  }
}

describeEachDatabase('handlers', (kind) => {
  test('a job goes to its @Process method, or else to process, across classes and modules', async () => {
    @Module({ providers: [WelcomeMailer] })
    class WelcomeModule {}
    const { queue, solidQueue } = await bootQueue(kind, { imports: [WelcomeModule], handler: () => 'catch-all' });

    expect(await solidQueue.waitFor((await queue.add('welcome')).id)).toBe('welcome handler');
    expect(await solidQueue.waitFor((await queue.add('Welcome')).id)).toBe('catch-all');
  });

  test('a name with no handler waits, and holds nothing up', async () => {
    const { queue, solidQueue } = await bootQueue(kind, { providers: [WelcomeMailer] });
    const unknown = await queue.add('newsletter');
    await solidQueue.waitFor((await queue.add('welcome')).id);
    await afterMorePolls(solidQueue);
    expect(await solidQueue.getJob(unknown.id)).toMatchObject({ state: 'ready', attempt: 0 });
  });

  test('the job describes itself', async () => {
    const seen = gate<any>();
    const { queue, solidQueue } = await bootQueue(kind, { handler: seen.open });
    const { id } = await queue.add('welcome', { to: 'ada' }, { attempts: 3, metadata: { tenant: 'acme' } });

    const job = await seen.opened;
    expect(job).toMatchObject({
      id,
      queue: 'mail',
      name: 'welcome',
      data: { to: 'ada' },
      metadata: { tenant: 'acme' },
    });
    expect(job).toMatchObject({ attempt: 1, maxAttempts: 3, scheduledFor: null, batchId: null });
    expect(job.enqueuedAt).toEqual((await solidQueue.getJob(id)).enqueuedAt);
    expect(job.signal.aborted).toBe(false);
  });

  test('N3: direct and transitive request scope give one instance a job', async () => {
    @Injectable({ scope: Scope.REQUEST })
    class Context {
      constructor(@Inject(JOB_REF) readonly job) {}
    }
    @Injectable()
    class Audit {
      constructor(readonly context: Context) {}
    }
    const instances = new Set();
    const allRunning = gate();
    async function meet(processor) {
      if (instances.add(processor).size === 4) allRunning.open();
      await allRunning.opened;
    }
    @Processor('mail', { concurrency: 4 })
    @Injectable({ scope: Scope.REQUEST })
    class Direct {
      constructor(@Inject(JOB_REF) private readonly job) {}
      @Process('direct')
      async run() {
        await meet(this);
        return this.job.id;
      }
    }
    @Processor('mail')
    class Transitive {
      constructor(
        private readonly audit: Audit,
        private readonly context: Context,
      ) {}
      @Process('transitive')
      async run() {
        await meet(this);
        return this.audit.context === this.context && this.context.job.id;
      }
    }
    const { queue, solidQueue } = await bootQueue(kind, { providers: [Context, Audit, Direct, Transitive] });

    const added = await queue.addBulk(
      ['direct', 'direct', 'transitive', 'transitive'].map((name) => ({ name, data: {} })),
    );
    for (const { id } of added) expect(await solidQueue.waitFor(id)).toBe(id);
  });

  test("a request-scoped dependency that cannot be made fails the job's attempt", async () => {
    @Processor('mail')
    class Needy {
      constructor(@Inject('tenant') readonly tenant) {}
      process() {}
    }
    const tenant = { provide: 'tenant', scope: Scope.REQUEST, useFactory: () => fail('no tenant') };
    const { queue, solidQueue } = await bootQueue(kind, { providers: [Needy, tenant] });
    expect((await reaches(solidQueue, (await queue.add('a')).id, 'failed')).error.message).toBe('no tenant');
  });

  test("declared interceptors run, and the app's global HTTP enhancers do not", async () => {
    const calls = [];
    const interceptor = (label: string) => {
      @Injectable()
      class Wrapping {
        intercept(context, next) {
          calls.push([label, context.getType(), context.getHandler().name, context.getArgByIndex(0).name]);
          return next.handle().pipe(map((result) => `${label}(${result})`));
        }
      }
      return Wrapping;
    };
    @Processor('mail')
    @UseInterceptors(interceptor('class'))
    class Intercepted {
      @UseInterceptors(interceptor('method'))
      process(job) {
        return job.name === 'bad' ? fail() : 'result';
      }
    }
    const providers = [
      Intercepted,
      { provide: APP_GUARD, useValue: { canActivate: () => false } },
      { provide: APP_INTERCEPTOR, useClass: interceptor('global') },
      { provide: APP_PIPE, useValue: { transform: () => fail('global pipe') } },
      { provide: APP_FILTER, useValue: { catch: () => 'swallowed' } },
    ];
    const { queue, solidQueue } = await bootQueue(kind, { providers });

    expect(await solidQueue.waitFor((await queue.add('good')).id)).toBe('class(method(result))');
    expect(calls).toEqual([
      ['class', 'job', 'process', 'good'],
      ['method', 'job', 'process', 'good'],
    ]);
    expect((await reaches(solidQueue, (await queue.add('bad')).id, 'failed')).error.message).toBe('boom');
  });

  test('a handler inherits no async context, from whoever started the workers, enqueued or ran before', async () => {
    const storage = new AsyncLocalStorage<string>();
    const { queue, solidQueue } = await bootQueue(kind, {
      options: { autoStart: false },
      handler: () => {
        const inherited = storage.getStore() ?? 'nothing';
        storage.enterWith('an earlier job');
        return inherited;
      },
    });
    await storage.run('the starter', () => solidQueue.start());
    const added = await storage.run('a request', () => queue.addBulk(Array(30).fill({ name: 'a', data: {} })));
    added.push(await storage.run('a request', () => queue.add('a')));

    for (const { id } of added) expect(await solidQueue.waitFor(id)).toBe('nothing');
  });

  test('hooks carry a tenant from the request to the handler, and can refuse a job', async () => {
    const tenants = new AsyncLocalStorage<string>();
    const { queue, solidQueue } = await bootQueue(kind, {
      handler: (job) => [tenants.getStore(), job.metadata.source],
      options: {
        hooks: {
          onEnqueue: (job) => (job.metadata.tenant = tenants.getStore() ?? fail('no tenant')),
          aroundJob: (job, next) => tenants.run(job.metadata.tenant, next),
        },
      },
    });
    const add = () => queue.add('welcome', {}, { metadata: { source: 'web' } });
    const [acme, globex] = await Promise.all([tenants.run('acme', add), tenants.run('globex', add)]);

    expect(await solidQueue.waitFor(acme.id)).toEqual(['acme', 'web']);
    expect(await solidQueue.waitFor(globex.id)).toEqual(['globex', 'web']);
    expect(await refusal(add())).toBe('no tenant');
  });

  test("@OnJobEvent hears its own queue's jobs, and a listener that throws changes nothing", async () => {
    const heard = [];
    @Processor('mail')
    class Listening {
      async process(job) {
        if (job.name === 'doomed' || job.attempt === 1) fail();
        await job.updateProgress(50);
        return 'sent';
      }
      @OnJobEvent('started') started({ job }) {
        heard.push(`started ${job.name}`);
      }
      @OnJobEvent('progress') progress({ job }) {
        heard.push(`progress ${job.name}`);
      }
      @OnJobEvent('retrying') retrying({ error }) {
        heard.push(`retrying ${error.message}`);
      }
      @OnJobEvent('completed') completed({ result }) {
        heard.push(`completed ${result}`);
      }
      @OnJobEvent('failed') failed({ error }) {
        heard.push(`failed ${error.message}`);
      }
      @OnJobEvent('started') throws() {
        fail();
      }
      @OnJobEvent('completed') async rejects() {
        fail();
      }
    }
    const { queue, solidQueue, logs } = await bootQueue(kind, { providers: [Listening, processorOf('sms', () => {})] });

    await solidQueue.waitFor((await solidQueue.queue('sms').add('other')).id);
    await solidQueue.waitFor((await queue.add('flaky', {}, { attempts: 2, backoff: 20 })).id);
    await until(() => heard.includes('completed sent'));
    await queue.add('doomed');
    await until(() => heard.includes('failed boom'));

    expect(heard).toEqual([
      ...['started flaky', 'retrying boom', 'started flaky', 'progress flaky', 'completed sent'],
      ...['started doomed', 'failed boom'],
    ]);
    expect(logs.matching('listener.failed')).toHaveLength(4);
  });

  test('events reports the lifecycle, and an outcome only once it is stored', async () => {
    const { queue, solidQueue } = await bootQueue(kind, { options: { autoStart: false }, handler: () => 'sent' });
    const heard = [];
    const stored = gate<any>();
    for (const name of ['workers.started', 'workers.stopping', 'workers.stopped'] as const) {
      solidQueue.events.on(name, () => heard.push(name));
    }
    solidQueue.events.once('completed', ({ job }) => stored.open(solidQueue.getJob(job.id)));

    await solidQueue.start();
    await queue.add('welcome');
    expect(await stored.opened).toMatchObject({ state: 'completed', result: 'sent' });
    await solidQueue.stop();
    expect(heard).toEqual(['workers.started', 'workers.stopping', 'workers.stopped']);
  });
});

test('two handlers for one name stop the boot, with both classes named', async () => {
  @Processor('mail')
  class Rival {
    @Process('welcome')
    greet() {}
  }
  expect(await refusal(bootQueue('postgres', { providers: [WelcomeMailer, Rival] }))).toMatch(/WelcomeMailer.*Rival/);
});

test('a processor with no handler stops the boot', async () => {
  @Processor('mail')
  class Empty {
    handle() {}
  }
  expect(await refusal(bootQueue('postgres', { providers: [Empty] }))).toMatch(/Empty.*no handler/);
});

test("handling another queue's definition stops the boot", async () => {
  @Processor('mail')
  class Misplaced {
    @Process(defineJob({ queue: 'sms', name: 'code' }))
    send() {}
  }
  expect(await refusal(bootQueue('postgres', { providers: [Misplaced] }))).toMatch(/Misplaced.*"sms".*"mail"/);
});

test("a processor's bad options throw where it is declared", () => {
  expect(() => Processor('mail', { concurrency: 0 })(class Mailer {})).toThrow(/Mailer.*concurrency/);
  expect(() => Processor('mail', { limiter: {} } as any)(class Mailer {})).toThrow(/limiter.*rateLimit/);
});
