import { expect, test } from '@jest/globals';
import { ClaimLostError } from 'nestjs-solid-queue';
import { EntitySchema } from 'typeorm';
import {
  addTransactionalDataSource,
  deleteDataSourceByName,
  initializeTransactionalContext,
  runInTransaction,
  StorageDriver,
} from 'typeorm-transactional';
import { createDatabase, describeEachDatabase, gate, needs, onCleanup, until } from '../support/index.js';
import { afterMorePolls, bootQueue, fail, noJobs, reaches, refusal } from './helpers.js';

initializeTransactionalContext({ storageDriver: StorageDriver.ASYNC_LOCAL_STORAGE });

const User = new EntitySchema<{ name: string }>({ name: 'users', columns: { name: { type: String, primary: true } } });

describeEachDatabase('transactions', (kind) => {
  async function boot(more: Parameters<typeof bootQueue>[1] = {}) {
    const app = await bootQueue(kind, { typeorm: { entities: [User], synchronize: true }, ...more });
    return Object.assign(app, {
      users: async () => (await app.dataSource.manager.find(User)).map((user) => user.name),
      jobs: async () => (await app.solidQueue.list()).jobs.map((job) => job.name).sort(),
    });
  }

  async function bootAmbient(more?: Parameters<typeof boot>[0]) {
    const app = await boot(more);
    addTransactionalDataSource(app.dataSource);
    onCleanup(() => deleteDataSourceByName('default'));
    return app;
  }

  test("jobs commit and roll back with the caller's writes", async () => {
    const { dataSource, queue, users, jobs } = await boot();
    const signUp = (name: string, then = () => {}) =>
      dataSource.transaction(async (manager) => {
        await manager.insert(User, { name });
        await queue.add(`${name} now`, {}, { manager });
        await queue.addBulk([{ name: `${name} later`, data: {}, options: { delay: '1h' } }], { manager });
        then();
      });

    await signUp('ada');
    await expect(signUp('bob', fail)).rejects.toThrow('boom');

    expect(await users()).toEqual(['ada']);
    expect(await jobs()).toEqual(['ada later', 'ada now']);
  });

  needs(kind).test('a job is invisible until the commit, which wakes the worker', async () => {
    const { dataSource, queue, solidQueue } = await boot({ handler: () => 'ran', options: { pollingInterval: '60s' } });
    const { id } = await dataSource.transaction(async (manager) => {
      const added = await queue.add('welcome', {}, { manager });
      expect(await solidQueue.getJob(added.id)).toBeNull();
      return added;
    });
    expect(await solidQueue.waitFor(id, { timeout: '15s' })).toBe('ran');
  });

  test('a nested transaction takes only its own jobs with it, and the outer one takes all', async () => {
    const { dataSource, queue, jobs } = await boot();
    const nest = (prefix: string, then = () => {}) =>
      dataSource.transaction(async (outer) => {
        await outer.transaction((manager) => queue.add(`${prefix} released`, {}, { manager }));
        await refusal(
          outer.transaction((manager) => queue.add(`${prefix} undone`, {}, { manager }).then(() => fail())),
        );
        await queue.add(`${prefix} outer`, {}, { manager: outer });
        then();
      });

    await nest('kept');
    await expect(nest('lost', fail)).rejects.toThrow('boom');
    expect(await jobs()).toEqual(['kept outer', 'kept released']);
  });

  test("a refused job leaves the caller's transaction usable", async () => {
    const { dataSource, queue, users, jobs } = await boot();
    await dataSource.transaction(async (manager) => {
      await refusal(
        queue.addBulk(
          [
            { name: 'good', data: 1 },
            { name: 'bad', data: NaN },
          ],
          { manager },
        ),
      );
      await manager.insert(User, { name: 'ada' });
    });
    expect([await users(), await jobs()]).toEqual([['ada'], []]);
  });

  test('a manager with no transaction stores at once, and one whose transaction has ended is not used', async () => {
    const { dataSource, queue, jobs } = await boot();
    await queue.add('plain', {}, { manager: dataSource.manager });
    expect(await jobs()).toEqual(['plain']);

    const ended = await dataSource.transaction(async (manager) => manager);
    // SQLite's one query runner is never released, so there it is a manager with no transaction.
    const outcome = await queue.add('late', {}, { manager: ended }).then(() => 'stored', String);
    expect(outcome).toMatch(kind === 'sqlite' ? 'stored' : 'already ended');
  });

  needs(kind).test('a second data source on the same database can hold a job, on its only connection', async () => {
    const { database, queue, jobs } = await boot();
    const second = await database.connect({ poolSize: 1 });
    await second.transaction((manager) => queue.add('kept', {}, { manager }));
    await refusal(second.transaction((manager) => queue.add('lost', {}, { manager }).then(() => fail())));
    expect(await jobs()).toEqual(['kept']);
  });

  needs(kind).test('a manager of another database is refused, even one with a queue of its own', async () => {
    const { queue } = await boot();
    const other = await boot();
    for (const source of [await (await createDatabase(kind)).connect(), other.dataSource]) {
      const adding = source.transaction((manager) => queue.add('welcome', {}, { manager }));
      expect(await refusal(adding)).toContain('another database');
    }
    expect([await queue.counts(), await other.queue.counts()]).toEqual([noJobs, noJobs]);
  });

  test('the ambient transaction of typeorm-transactional holds the job', async () => {
    const { queue, jobs } = await bootAmbient();
    await runInTransaction(() => queue.add('kept'));
    await expect(
      runInTransaction(async () => {
        await queue.add('lost');
        await queue.addBulk([{ name: 'lost in bulk', data: {} }]);
        fail();
      }),
    ).rejects.toThrow('boom');
    expect(await jobs()).toEqual(['kept']);
  });

  needs(kind).test('manager: null opts out of the ambient transaction', async () => {
    const { queue, jobs } = await bootAmbient();
    await refusal(runInTransaction(() => queue.add('audit', {}, { manager: null }).then(() => fail())));
    expect(await jobs()).toEqual(['audit']);
  });

  needs(kind).test("N6: one request's rollback leaves a concurrent request's job alone", async () => {
    const { queue, jobs } = await bootAmbient();
    for (let round = 0; round < 5; round++) {
      const inside = gate();
      const [doomed, plain] = await Promise.allSettled([
        runInTransaction(async () => {
          inside.open();
          await queue.add('doomed');
          fail();
        }),
        inside.opened.then(() => queue.add('plain')),
      ]);
      expect([doomed.status, plain.status]).toEqual(['rejected', 'fulfilled']);
    }
    expect(await jobs()).toEqual(Array(5).fill('plain'));
  });

  needs(kind).test('workers started inside an ambient transaction do not join it', async () => {
    const { queue, solidQueue, dataSource } = await bootAmbient({
      options: { autoStart: false },
      handler: () => ({ inherited: dataSource.manager.queryRunner !== undefined }),
    });
    await runInTransaction(() => solidQueue.start());
    const { id } = await runInTransaction(() => queue.add('welcome'));
    expect(await solidQueue.waitFor(id)).toEqual({ inherited: false });
  });

  needs(kind).describe('job.complete', () => {
    test("commits with the handler's writes, whatever happens afterwards", async () => {
      const { dataSource, queue, solidQueue, users } = await boot({
        handler: async (job) => {
          await dataSource.transaction(async (manager) => {
            await manager.insert(User, { name: `attempt ${job.attempt}` });
            await job.complete({ manager, result: 'inside' });
            if (job.attempt === 1) fail('before the commit');
          });
          fail('after the commit');
        },
      });
      const { id } = await queue.add('charge', {}, { attempts: 5, backoff: 1 });

      expect(await solidQueue.waitFor(id)).toBe('inside');
      await afterMorePolls(solidQueue);
      expect(await solidQueue.getJob(id)).toMatchObject({
        state: 'completed',
        errors: [{ message: 'before the commit' }],
      });
      expect(await users()).toEqual(['attempt 2']);
    });

    test('throws ClaimLostError for a cancelled job, which undoes the writes', async () => {
      const cancelled = gate();
      const thrown = gate<unknown>();
      const { dataSource, queue, solidQueue, users } = await boot({
        handler: async (job) => {
          await cancelled.opened;
          await dataSource
            .transaction(async (manager) => {
              await manager.insert(User, { name: 'ada' });
              await job.complete({ manager });
            })
            .then(thrown.open, thrown.open);
        },
      });
      const { id } = await queue.add('charge');
      await reaches(solidQueue, id, 'running');
      await solidQueue.cancel(id);
      cancelled.open();

      expect(await thrown.opened).toBeInstanceOf(ClaimLostError);
      expect(await users()).toEqual([]);
      expect((await solidQueue.getJob(id)).state).toBe('cancelled');
    });

    test('writes once for each of many jobs', async () => {
      const { dataSource, queue, users } = await boot({
        // The app's SQLite driver has one connection, so its transactions cannot overlap.
        concurrency: kind === 'sqlite' ? 1 : 5,
        handler: (job) =>
          dataSource.transaction(async (manager) => {
            await manager.insert(User, { name: job.id });
            await job.complete({ manager });
          }),
      });
      const added = await queue.addBulk(Array.from({ length: 40 }, () => ({ name: 'charge', data: {} })));

      await until(async () => (await queue.counts()).completed === 40);
      expect((await users()).sort()).toEqual(added.map(({ id }) => id).sort());
    });
  });
});
