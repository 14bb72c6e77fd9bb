import { expect, test } from '@jest/globals';
import { InvalidOptionsError, type Job } from 'nestjs-solid-queue';
import {
  createDatabase,
  describeEachDatabase,
  needs,
  setEnv,
  sleep,
  startProxy,
  TestDatabase,
  until,
} from '../support/index.js';
import { bootScheduler, keysOf, overdueSince, tableOf, task, tickAfter, ticksOf, YEARLY } from './scheduling-app.js';

const yearly = (name: string, more = {}) => task(name, { schedule: YEARLY, ...more });

describeEachDatabase('tasks made at run time', (kind) => {
  test('fire without waiting for a heartbeat, are replaced, and stop when removed', async () => {
    const options = { heartbeatInterval: '1h', aliveThreshold: '2h' };
    const { solidQueue, runs } = await bootScheduler(await createDatabase(kind), options);
    await solidQueue.upsertRecurring('clock', task('clock'));
    await solidQueue.upsertRecurring('report', task('first', { options: { attempts: 4, metadata: { tenant: 7 } } }));
    await tickAfter(runs, 'first');
    expect(runs.find(({ name }) => name === 'first')).toMatchObject({ maxAttempts: 4, metadata: { tenant: 7 } });

    await solidQueue.upsertRecurring('report', task('second'));
    const replacedAt = Date.now();
    await tickAfter(runs, 'second');
    expect(await solidQueue.removeRecurring('report')).toBe(true);
    const removedAt = Date.now();
    await tickAfter(runs, 'clock');

    expect(ticksOf(runs, 'first').at(-1)).toBeLessThanOrEqual(replacedAt);
    expect(ticksOf(runs, 'second').at(-1)).toBeLessThanOrEqual(removedAt);
    expect(await solidQueue.removeRecurring('report')).toBe(false);
  });

  needs(kind).test(
    'are made by a process with no workers, and outlive boots; skipping processes fire none',
    async () => {
      const database = await createDatabase(kind);
      const web = await bootScheduler(database, { workers: false, recurring: { unused: task('unused') } });
      const given = yearly('report', { timeZone: 'Asia/Tokyo', data: { text: 'it\'s "😀" \\ \0' } });
      await web.solidQueue.upsertRecurring("user's key", given);
      await overdueSince(database, 0);

      setEnv({ SOLID_QUEUE_SKIP_RECURRING: 'true' });
      const skipping = await bootScheduler(database, { heartbeatInterval: 20, recurring: { unused: task('unused') } });
      await skipping.solidQueue.waitFor((await web.solidQueue.queue('ticks').add('plain', {})).id);
      expect(await web.solidQueue.listRecurring()).toEqual([
        { ...given, key: "user's key", source: 'runtime', nextRunAt: new Date(0), lastRunAt: null },
      ]);
      await skipping.close();

      setEnv({ SOLID_QUEUE_SKIP_RECURRING: '' });
      const { runs } = await bootScheduler(database, { recurring: { other: yearly('other') } });
      await until(() => runs.length > 0);
      expect(runs).toMatchObject([{ name: 'report', data: given.data }]);
    },
  );

  needs(kind).test("commit and roll back with the caller's transaction", async () => {
    const { solidQueue, dataSource, runs } = await bootScheduler(await createDatabase(kind));
    const failing = dataSource.transaction(async (manager) => {
      await solidQueue.upsertRecurring('lost', task('lost'), { manager });
      throw new Error('rolled back');
    });
    await expect(failing).rejects.toThrow('rolled back');
    await dataSource.transaction((manager) => solidQueue.upsertRecurring('kept', task('kept'), { manager }));
    await tickAfter(runs, 'kept');
    expect(await keysOf(solidQueue)).toEqual(['kept']);
  });

  test('win over a declared task of the same key until they are removed', async () => {
    const database = await createDatabase(kind);
    const options = { recurring: { report: task('declared') } };
    const first = await bootScheduler(database, options);
    await expect(first.solidQueue.removeRecurring('report')).rejects.toThrow(/declared in code/);
    await first.solidQueue.upsertRecurring('report', yearly('made'));
    await first.close();

    const { solidQueue, runs, logs } = await bootScheduler(database, options);
    expect(await solidQueue.listRecurring()).toMatchObject([{ name: 'made', source: 'runtime' }]);
    expect(logs.matching('a task made at run time has that key')).not.toEqual([]);
    await solidQueue.removeRecurring('report');
    await tickAfter(runs, 'declared');
  });

  needs(kind).test('racing upserts of one key leave one task, and keys differ by case', async () => {
    const { solidQueue } = await bootScheduler(await createDatabase(kind), { workers: false });
    const keys = Array.from({ length: 30 }, (_, index) => ['a', 'A', 'a '][index % 3]!);
    await Promise.all(keys.map((key, data) => solidQueue.upsertRecurring(key, yearly('report', { data }))));
    expect(await keysOf(solidQueue)).toEqual(['A', 'a', 'a ']);
  });

  test('runRecurringNow adds the job and leaves the schedule alone', async () => {
    const { solidQueue, runs } = await bootScheduler(await createDatabase(kind));
    await solidQueue.upsertRecurring('report', yearly('report', { data: [1] }));
    const before = await solidQueue.listRecurring();
    const { id } = await solidQueue.runRecurringNow('report');
    await until(() => runs.length > 0);
    expect(runs).toMatchObject([{ id, data: [1] }]);
    expect(await solidQueue.listRecurring()).toEqual(before);
    await expect(solidQueue.runRecurringNow('other')).rejects.toThrow("no recurring task 'other'");
  });

  test('a unique key skips ticks while an earlier job waits', async () => {
    const { solidQueue } = await bootScheduler(await createDatabase(kind));
    await solidQueue.upsertRecurring('one', task('one', { queue: 'unworked', options: { unique: { key: 'one' } } }));
    const lastRun = async () => Number((await solidQueue.listRecurring())[0]!.lastRunAt);
    const first = await until(lastRun);
    await until(async () => (await lastRun()) > first);
    expect((await solidQueue.queue('unworked').counts()).ready).toBe(1);
  });

  test('a schedule that only a newer release can read is left for it, and holds up no other', async () => {
    const database = await createDatabase(kind);
    const { solidQueue, runs, logs } = await bootScheduler(database);
    await solidQueue.upsertRecurring('future', yearly('future'));
    await database.query(
      `UPDATE ${tableOf(database)} SET next_at = 0, definition = REPLACE(definition, 'year', 'full moon')`,
    );
    await solidQueue.upsertRecurring('clock', task('clock'));
    await tickAfter(runs, 'clock');
    expect(logs.matching('recurring.unreadable')).toHaveLength(1);
    expect((await solidQueue.listRecurring())[1]).toMatchObject({ key: 'future', nextRunAt: new Date(0) });
  });

  needs(kind).test('1,200 tasks that are due together get one job each', async () => {
    const database = await createDatabase(kind);
    const entries = Array.from({ length: 1200 }, (_, data) => [`task${data}`, yearly('many', { data })]);
    const options = { recurring: Object.fromEntries(entries) };
    await (await bootScheduler(database, options)).close();
    await overdueSince(database, 0);

    const runs: Job[] = [];
    const { solidQueue } = await bootScheduler(database, options, runs);
    await until(async () => (await solidQueue.queue('ticks').counts()).completed >= 1200, { interval: 100 });
    expect([runs.length, new Set(runs.map(({ data }) => data)).size]).toEqual([1200, 1200]);
  });
});

test('a bad task is refused, and nothing is stored', async () => {
  const { solidQueue } = await bootScheduler(await createDatabase(), { maxPayloadBytes: 100 });
  const upsert = (more: object, options?: object) => solidQueue.upsertRecurring('key', task('name', more), options);
  await expect(upsert({ schedule: 'sometimes' })).rejects.toThrow(/recurring task 'key': schedule: got 'sometimes'/);
  await expect(upsert({ queue: undefined })).rejects.toThrow(/queue: got nothing/);
  await expect(upsert({ data: { ids: new Set() } })).rejects.toThrow(/data.ids is a Set/);
  await expect(upsert({ data: 'x'.repeat(101) })).rejects.toThrow(/maxPayloadBytes/);
  await expect(upsert({}, { manger: null })).rejects.toThrow("did you mean 'manager'");
  await expect(solidQueue.upsertRecurring('', task('name'))).rejects.toThrow(InvalidOptionsError);
  expect(await keysOf(solidQueue)).toEqual([]);
});

needs('postgres').test('10,000 schedules, and an overdue one that nothing declares, add no idle queries', async () => {
  const database = await createDatabase();
  await (await bootScheduler(database, { recurring: { removed: yearly('removed') } })).close();
  await overdueSince(database, Date.now() - 60_000);

  const proxy = await startProxy(database.url);
  const recurring = Object.fromEntries(Array.from({ length: 10_000 }, (_, n) => [`task${n}`, yearly('many')]));
  const quiet = { heartbeatInterval: 100, pollingInterval: '1h', wakeUpAdapter: 'in_process' } as const;
  await bootScheduler(new TestDatabase(proxy.url), { ...quiet, recurring });

  // Only heartbeats remain once the boot's own queries are over: at most one in each interval.
  await until(async () => {
    const [trips, since] = [proxy.roundTrips, performance.now()];
    await sleep(1000);
    return proxy.roundTrips - trips <= (performance.now() - since) / 100 + 1;
  });
});
