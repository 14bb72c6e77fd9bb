import { expect, test } from '@jest/globals';
import { Injectable, Module } from '@nestjs/common';
import { ConfigModule } from '@nestjs/config';
import { getQueueToken, InjectQueue, Queue, solidQueueConfig, SolidQueueModule } from 'nestjs-solid-queue';
import { bootApp, typeOrmModule } from '../support/app.js';
import { createDatabase, describeEachDatabase, needs, setEnv, until } from '../support/index.js';
import { bootQueue, processorOf, refusal } from './helpers.js';

const echo = processorOf('mail', (job) => job.maxAttempts);

async function runOneJob({ solidQueue }) {
  return solidQueue.waitFor((await solidQueue.queue('mail').add('welcome', {})).id);
}

@Injectable()
class OptionsFactory {
  async createSolidQueueOptions() {
    return { defaultJobOptions: { attempts: 7 } };
  }
}

@Module({ providers: [OptionsFactory], exports: [OptionsFactory] })
class SettingsModule {}

describeEachDatabase('the module', (kind) => {
  test('runs a job from an injected queue, with no options', async () => {
    @Injectable()
    class Signups {
      constructor(@InjectQueue('mail') readonly queue: Queue) {}
    }
    @Module({ imports: [SolidQueueModule.registerQueue({ name: 'mail' }, { name: 'sms' })], providers: [Signups] })
    class SignupModule {}
    const app = await bootApp({ database: await createDatabase(kind), imports: [SignupModule], providers: [echo] });

    const { id } = await app.get(Signups).queue.add('welcome', {});

    expect(await app.solidQueue.waitFor(id)).toBe(1);
    expect(app.get(getQueueToken('sms')).name).toBe('sms');
    expect(app.logs.errors).toEqual([]);
  });

  test.each(
    Object.entries({
      useFactory: {
        imports: [SettingsModule],
        inject: [OptionsFactory],
        useFactory: (factory) => factory.createSolidQueueOptions(),
      },
      useClass: { useClass: OptionsFactory },
      useExisting: { imports: [SettingsModule], useExisting: OptionsFactory },
    }),
  )('takes its options from %s', async (_form, options) => {
    const imports = [SolidQueueModule.forRootAsync(options)];
    const app = await bootApp({ database: await createDatabase(kind), options: null, imports, providers: [echo] });
    expect(await runOneJob(app)).toBe(7);
  });

  test('takes its options from the environment through @nestjs/config', async () => {
    setEnv({ SOLID_QUEUE_POLLING_INTERVAL: '40ms' });
    const imports = [
      ConfigModule.forRoot({ ignoreEnvFile: true }),
      SolidQueueModule.forRootAsync(solidQueueConfig.asProvider()),
    ];
    const app = await bootApp({ database: await createDatabase(kind), options: null, imports, providers: [echo] });

    expect(await runOneJob(app)).toBe(1);
    expect((await app.solidQueue.stats()).workers[0].polling.currentInterval).toBe(40);
  });

  test('finds a data source by its name', async () => {
    const imports = [typeOrmModule(await createDatabase(kind), {}, 'jobs')];
    expect(await runOneJob(await bootApp({ options: { dataSource: 'jobs' }, imports, providers: [echo] }))).toBe(1);
  });

  test('leaves open a data source that it was given', async () => {
    const dataSource = await (await createDatabase(kind)).connect();
    const app = await bootApp({ options: { dataSource }, providers: [echo] });
    expect(await runOneJob(app)).toBe(1);
    await app.close();
    expect(await dataSource.query('SELECT 1')).toHaveLength(1);
  });

  test('makes its own data source from options', async () => {
    const { options } = await createDatabase(kind);
    expect(await runOneJob(await bootApp({ options: { dataSource: options }, providers: [echo] }))).toBe(1);
  });

  test('with migrate: false, names the command to run, and boots once the tables exist', async () => {
    const database = await createDatabase(kind);
    expect(await refusal(bootApp({ database, options: { migrate: false } }))).toContain('solid-queue migrate');

    await (await bootApp({ database })).close();
    expect(await runOneJob(await bootApp({ database, options: { migrate: false }, providers: [echo] }))).toBe(1);
  });

  test('accepts a newer schema only while it is compatible', async () => {
    const { database } = await bootQueue(kind);
    const meta = kind === 'postgres' ? 'solid_queue.meta' : 'solid_queue_meta';

    await database.query(`UPDATE ${meta} SET version = 99`);
    expect(await runOneJob(await bootApp({ database, providers: [echo] }))).toBe(1);

    await database.query(`UPDATE ${meta} SET compatible_from = 99`);
    expect(await refusal(bootApp({ database }))).toMatch(/99.*Upgrade/);
  });

  test("keeps its jobs through a restart and the app's synchronize", async () => {
    const first = await bootQueue(kind);
    const { id } = await first.queue.add('welcome', {});
    expect((await first.dataSource.driver.createSchemaBuilder().log()).upQueries).toEqual([]);
    await first.close();

    const second = await bootApp({ database: first.database, typeorm: { synchronize: true }, providers: [echo] });
    expect(await second.solidQueue.waitFor(id)).toBe(1);
  });

  test("lets a provider enqueue from its first lifecycle hook to its last but TypeORM's", async () => {
    @Injectable()
    class Eager {
      constructor(@InjectQueue('mail') private readonly queue: Queue) {}
      onModuleInit = () => this.queue.add('init');
      onModuleDestroy = () => this.queue.add('destroy');
      beforeApplicationShutdown = () => this.queue.add('shutdown');
    }
    const first = await bootQueue(kind, { queues: ['mail'], providers: [Eager] });
    await first.close();

    const { solidQueue } = await bootQueue(kind, { database: first.database });
    expect((await solidQueue.list({ state: 'ready' })).jobs.map((job) => job.name)).toEqual([
      'init',
      'destroy',
      'shutdown',
    ]);
  });

  test('N1: a waiting job runs after every init and bootstrap hook, in any import order', async () => {
    const { database, queue } = await bootQueue(kind);
    for (const position of [0, 1, 2]) {
      const seen = [];
      const slowModule = (global: boolean) => {
        const slowly = (hook: string) => new Promise((resolve) => setTimeout(() => resolve(seen.push(hook)), 60));
        @Module({})
        class Slow {
          onModuleInit = () => slowly('init');
          onApplicationBootstrap = () => slowly('bootstrap');
        }
        return { module: Slow, global };
      };
      const imports = [slowModule(false), slowModule(true)];
      imports.splice(position, 0, SolidQueueModule.forRoot() as any);
      const root = { provide: 'root', useValue: new (slowModule(false).module)() };
      await queue.add('waiting');

      const providers = [root, processorOf('mail', () => seen.push('job'))];
      const app = await bootApp({ database, options: null, imports, providers });
      await until(() => seen.includes('job'));
      await app.close();

      expect(seen).toEqual(['init', 'init', 'init', 'bootstrap', 'bootstrap', 'bootstrap', 'job']);
    }
  });
});

test('bad options stop the boot with one message that names each', async () => {
  const options = { pollingInterval: 'soon', workers: [{ queues: 'mail', concurrency: 0 }], migrat: true };
  const message = await refusal(bootApp({ options }));
  expect(message).toMatch(/pollingInterval.*'soon'.*'250ms'/);
  expect(message).toMatch(/workers\[0]\.concurrency.*0.*from 1/);
  expect(message).toMatch(/migrat.*migrate/);
});

test('a missing data source stops the boot with the cure', async () => {
  expect(await refusal(bootApp({}))).toContain('TypeOrmModule.forRoot()');
  expect(await refusal(bootApp({ options: { dataSource: 'reports' } }))).toContain('"reports"');
});

test('registerQueue refuses a bad name and an unknown option', () => {
  expect(() => SolidQueueModule.registerQueue({ name: '' })).toThrow(/name/);
  expect(() => SolidQueueModule.registerQueue({ name: 'mail', limiter: {} } as any)).toThrow(/rateLimit/);
});

needs('postgres').describe('on PostgreSQL', () => {
  test('two schemas are two queues, and neither is in public', async () => {
    const one = await bootQueue('postgres', { options: { schema: 'billing_jobs' } });
    const other = await bootQueue('postgres', { database: one.database });
    await one.queue.add('invoice');

    expect([(await one.queue.counts()).ready, (await other.queue.counts()).ready]).toEqual([1, 0]);
    expect(await one.database.query(`SELECT 1 FROM pg_tables WHERE schemaname = 'public'`)).toEqual([]);
  });

  test('closing ends every connection of a data source that the module owns', async () => {
    const database = await createDatabase('postgres');
    const dataSource = { ...database.options, applicationName: 'owned' };
    const app = await bootApp({ options: { dataSource }, providers: [echo] });
    await runOneJob(app);
    const others = () =>
      database.query(
        `SELECT pid FROM pg_stat_activity
         WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()`,
      );
    expect(await others()).not.toEqual([]);

    await app.close();
    await until(async () => (await others()).length === 0, { timeout: 5000 });
  });
});
