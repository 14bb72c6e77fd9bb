import { expect, test } from '@jest/globals';
import { createDatabase, describeEachDatabase, until } from '../support/index.js';
import { bootDashboard, many } from './support.js';

describeEachDatabase("the dashboard's API", (kind) => {
  const boot = async () => bootDashboard({}, { database: await createDatabase(kind) });

  test('shows queues, jobs, failures, schedules, batches and processes', async () => {
    const { view, addUntil, solidQueue } = await boot();
    const concurrencyLimit = { key: 'account-1', max: 1 };
    const large = await addUntil('completed', 'echo', { text: 'x'.repeat(300_000) });
    const failed = await addUntil('failed', 'bounce', { message: 'full' }, { attempts: 2, backoff: 1 });
    const running = await addUntil('running', 'slow', {}, { concurrencyLimit });
    await addUntil('blocked', 'slow', {}, { concurrencyLimit });
    const batch = await solidQueue.batch({}, (members) => members.addBulk('nobody', many(60, 'lost')));
    await solidQueue.upsertRecurring('yearly', { schedule: '0 0 1 1 *', queue: 'mail', name: 'echo', data: [1] });

    const overview = (await view('overview')).body;
    expect(overview).toMatchObject({
      counts: { ready: { count: 60, capped: false }, running: { count: 1 }, failed: { count: 1 } },
      queues: { total: 2, items: [{ name: 'mail' }, { name: 'nobody', counts: { ready: { count: 60 } } }] },
      unhandled: { items: [{ queue: 'nobody', name: 'lost', count: 60 }] },
      processes: { alive: 1, silent: 0 },
    });
    expect(overview.throughput).toHaveLength(60);
    expect((await view('overview', { queue: 'mail' })).body).toMatchObject({
      counts: { ready: { count: 0 } },
      unhandled: { total: 0 },
    });
    expect((await view('overview', { search: 'BOD' })).body.queues.items).toMatchObject([{ name: 'nobody' }]);

    const filter = { state: 'ready', batchId: batch.id };
    const first = (await view('jobs', { filter })).body;
    const second = (await view('jobs', { filter, cursor: first.cursor })).body;
    expect([first.jobs.length, second.jobs.length, second.cursor, first.batch.pending]).toEqual([50, 10, null, 60]);
    expect((await view('jobs', { filter: { state: 'blocked', key: 'account-1' } })).body.jobs).toMatchObject([
      { blockedBy: { type: 'concurrencyLimit', key: 'account-1', holders: [running] } },
    ]);

    const { data, result } = (await view('job', { id: large })).body.job;
    expect([data.text.length, result.text.length, data.omitted]).toEqual([100_000, 100_000, 200_016]);
    expect((await view('job', { id: failed })).body.job.errors).toMatchObject([
      { message: 'full' },
      { message: 'full' },
    ]);
    expect((await view('job', { id: 'nonsense' })).body).toEqual({ job: null });
    expect((await view('failures')).body.groups).toMatchObject([{ error: 'Error: full', newestJobId: failed }]);
    expect((await view('schedules')).body.items).toMatchObject([{ key: 'yearly', data: { text: '[\n  1\n]' } }]);
    expect((await view('batches')).body.batches).toMatchObject([{ id: batch.id, total: 60 }]);
    expect((await view('processes')).body.processes).toMatchObject([{ alive: true, jobs: [{ id: running }] }]);
  });

  test('changes jobs singly and by filter, pauses queues and runs schedules', async () => {
    const { act, addUntil, stateOf, solidQueue } = await boot();
    const failed = await addUntil('failed', 'bounce', {});
    const later = await addUntil('scheduled', 'echo', {}, { delay: '1h' });
    expect((await act('job', { operation: 'runNow', id: later })).body).toEqual({ count: 1 });
    await until(async () => (await stateOf(later)) === 'completed');
    expect((await act('job', { operation: 'cancel', id: later })).body).toEqual({ count: 0 });

    await act('queue', { name: 'mail', paused: true });
    await act('job', { operation: 'retry', id: failed });
    await solidQueue.queue('mail').addBulk(many(3, 'echo'));
    const inBulk = async (operation, filter) => (await act('jobs', { operation, filter })).body.count;
    expect(await inBulk('cancel', { state: 'ready', name: 'echo', until: '2001-01-01T00:00:00.000Z' })).toBe(0);
    expect(await inBulk('cancel', { state: 'ready', name: 'echo' })).toBe(3);
    expect(await inBulk('remove', { state: 'cancelled', queue: 'other' })).toBe(0);
    expect(await inBulk('remove', { state: 'cancelled', queue: 'mail' })).toBe(3);
    expect(await stateOf(failed)).toBe('ready');

    await act('queue', { name: 'mail', paused: false });
    await solidQueue.upsertRecurring('yearly', { schedule: '0 0 1 1 *', queue: 'mail', name: 'echo' });
    const { id } = (await act('runSchedule', { key: 'yearly' })).body;
    await until(async () => (await stateOf(id)) === 'completed');
  });
});
