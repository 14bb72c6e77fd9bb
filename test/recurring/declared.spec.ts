import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { type Job, Process, Processor, Recurring } from 'nestjs-solid-queue';
import { bootApp } from '../support/app.js';
import { createDatabase, describeEachDatabase, needs, startChild, tempDirectory, until } from '../support/index.js';
import { bootScheduler, keysOf, overdueSince, tableOf, task, tickAfter, ticksOf, YEARLY } from './scheduling-app.js';

const DAY = 86_400_000;
const newYear = (offset: number) => Date.UTC(new Date().getUTCFullYear() + offset, 0, 1);
const quickBeat = { heartbeatInterval: 100 };

describeEachDatabase('tasks declared in code', (kind) => {
  test('fire from @Recurring and from a file, never early, with their data and tick', async () => {
    const runs: Job[] = [];
    @Processor('chores')
    class Chores {
      @Process('Sweep')
      sweep(job: Job) {
        runs.push(job);
      }

      @Process('ping')
      @Recurring('* * * * * *')
      ping(job: Job) {
        runs.push(job);
      }
    }
    const recurring = join(tempDirectory(), 'recurring.yml');
    writeFileSync(recurring, 'sweep:\n  class: Sweep\n  args: { older: 3 }\n  schedule: every second\n');
    await bootApp({ database: await createDatabase(kind), providers: [Chores], options: { recurring } });

    await until(() => new Set(runs.map((job) => job.name)).size === 2);
    expect(runs.find((job) => job.name === 'Sweep')).toMatchObject({ queue: 'chores', data: { older: 3 } });
    for (const { scheduledFor, enqueuedAt } of runs) {
      expect(scheduledFor!.getMilliseconds()).toBe(0);
      expect(enqueuedAt.getTime()).toBeGreaterThanOrEqual(scheduledFor!.getTime());
    }
  });

  needs(kind).test('G4: three schedulers add one job a tick, with no history to check against', async () => {
    const database = await createDatabase(kind);
    const names = Array.from({ length: 20 }, (_, index) => `task${index}`);
    const options = {
      recurring: Object.fromEntries(names.map((name) => [name, task(name)])),
      retention: { completed: 0 },
    };
    const runs: Job[] = [];
    const apps = await Promise.all([1, 2, 3].map(() => bootScheduler(database, options, runs)));

    await tickAfter(runs, 'task0', await tickAfter(runs, 'task0'));
    await apps[0]!.close();
    const closedAt = Date.now();
    for (const name of names) {
      await tickAfter(runs, name, closedAt);
      expect(ticksOf(runs, name)).toEqual([...new Set(ticksOf(runs, name))]);
    }
    expect(apps[1]!.logs.matching('recurring.')).toEqual([]);
  });

  test("G4: after every scheduler was down, one job catches up, and none with catchUp: 'none'", async () => {
    const database = await createDatabase(kind);
    const recurring = {
      once: task('once', { schedule: YEARLY }),
      none: task('none', { schedule: YEARLY, catchUp: 'none' }),
      brief: task('brief', { catchUp: 'none' }),
    };
    await (await bootScheduler(database, { recurring }, [])).close();
    const queue = await bootScheduler(database, { workers: false });
    await queue.solidQueue.removeAll({ state: 'ready' });
    await overdueSince(database, newYear(-3));

    const bootedAt = Date.now();
    const { runs, solidQueue } = await bootScheduler(database, { recurring });
    await tickAfter(runs, 'brief');
    await until(() => ticksOf(runs, 'once').length > 0);
    expect(ticksOf(runs, 'once')).toEqual([newYear(0)]);
    expect(ticksOf(runs, 'brief')[0]).toBeGreaterThanOrEqual(bootedAt);
    expect((await solidQueue.listRecurring()).slice(1)).toMatchObject([
      { key: 'none', source: 'code', lastRunAt: null, nextRunAt: new Date(newYear(1)) },
      { key: 'once', source: 'code', lastRunAt: new Date(newYear(0)), nextRunAt: new Date(newYear(1)) },
    ]);
  });

  test('G5: a stored task catches up once for a time that the clocks repeated or skipped', async () => {
    const database = await createDatabase(kind);
    // 1:30 on the first Sunday of November happens twice in New York, and 2:30 on the second of March never does.
    const recurring = {
      repeated: task('repeated', { schedule: '30 1 * 11 0#1', timeZone: 'America/New_York' }),
      skipped: task('skipped', { schedule: '30 2 * 3 0#2 America/New_York' }),
    };
    await (await bootScheduler(database, { recurring })).close();
    await overdueSince(database, Date.now() - 400 * DAY);

    const { runs, solidQueue } = await bootScheduler(database, { recurring });
    await until(() => runs.length === 2);
    const clock = (time: number | Date) => new Date(time).toISOString().slice(11, 16);
    expect([...ticksOf(runs, 'repeated'), ...ticksOf(runs, 'skipped')].map(clock)).toEqual(['05:30', '07:00']);
    expect((await solidQueue.listRecurring()).map(({ nextRunAt }) => clock(nextRunAt))).toEqual(['05:30', '07:00']);
  });

  needs(kind).test("G6: two apps both fire, and one's boot leaves the other its catch-up", async () => {
    const database = await createDatabase(kind);
    const runs: Job[] = [];
    const billing = { recurring: { invoice: task('invoice'), audit: task('audit', { schedule: YEARLY }) } };
    const shop = { recurring: { restock: task('restock') } };
    const first = await bootScheduler(database, billing, runs);
    const second = await bootScheduler(database, shop, runs);
    await Promise.all([tickAfter(runs, 'invoice'), tickAfter(runs, 'restock')]);
    expect(await keysOf(second.solidQueue)).toEqual(['audit', 'invoice', 'restock']);

    await Promise.all([first.close(), second.close()]);
    await overdueSince(database, Date.now() - DAY);
    await bootScheduler(database, shop, runs);
    await bootScheduler(database, billing, runs);
    await until(() => ticksOf(runs, 'audit').length === 1);
  });

  needs(kind).test('G7: an edit wins while the old version runs, which takes over again after a rollback', async () => {
    const database = await createDatabase(kind);
    const runs: Job[] = [];
    const version = (name: string) => ({ ...quickBeat, recurring: { report: task(name), same: task('same') } });
    const old = await bootScheduler(database, version('old'), runs);
    await tickAfter(runs, 'old');

    const edited = await bootScheduler(database, version('new'), runs);
    const editedAt = Date.now();
    await tickAfter(runs, 'new', await tickAfter(runs, 'new', editedAt + 1000));
    expect(ticksOf(runs, 'old').filter((tick) => tick > editedAt)).toEqual([]);
    expect(old.logs.matching('recurring.overridden')).toHaveLength(1);

    await edited.close();
    await Promise.all([tickAfter(runs, 'old'), tickAfter(runs, 'same')]);
    for (const ticks of [ticksOf(runs, 'same'), [...ticksOf(runs, 'old'), ...ticksOf(runs, 'new')]]) {
      expect(new Set(ticks).size).toBe(ticks.length);
    }
  });

  needs(kind).test('G7: the tasks of a newer version that was killed go back to the older one', async () => {
    const database = await createDatabase(kind);
    const { runs } = await bootScheduler(database, { ...quickBeat, recurring: { report: task('old') } });
    const child = await startChild('test/recurring/newer-version.ts', { args: [JSON.stringify(database.options)] });
    await child.message('started');
    await tickAfter(runs, 'new');
    await child.kill();
    expect(await tickAfter(runs, 'old')).toBeGreaterThan(ticksOf(runs, 'new')[0]!);
  });

  test('G7: a removed task stops, and a changed schedule owes no tick of the old one', async () => {
    const database = await createDatabase(kind);
    const yearly = (name: string, data?: unknown) => task(name, { schedule: YEARLY, data });
    const before = { removed: yearly('removed'), moved: yearly('moved'), reworded: yearly('reworded', 1) };
    await (await bootScheduler(database, { recurring: before })).close();
    await overdueSince(database, newYear(0));

    const moved = task('moved', { schedule: '0 0 29 2 *' });
    const recurring = { moved, reworded: yearly('reworded', 2), clock: task('clock') };
    const { runs, solidQueue } = await bootScheduler(database, { recurring });
    expect(await keysOf(solidQueue)).toEqual(['clock', 'moved', 'reworded']);
    await tickAfter(runs, 'clock');
    expect(runs.filter(({ name }) => name !== 'clock')).toMatchObject([{ name: 'reworded', data: 2 }]);
  });

  test('a task abandoned for over 30 days is deleted by a boot', async () => {
    const database = await createDatabase(kind);
    const old = await bootScheduler(database, { recurring: { gone: task('gone', { schedule: YEARLY }) } });
    await old.solidQueue.upsertRecurring('made', task('made', { schedule: YEARLY }));
    await old.close();
    await database.query(`UPDATE ${tableOf(database)} SET next_at = ${Date.now() - 31 * DAY}, declared_until = 0`);

    await bootScheduler(database, { recurring: { kept: task('kept') } });
    const rows = await database.query(`SELECT task_key FROM ${tableOf(database)} ORDER BY task_key`);
    expect(rows.map((row) => String(row.task_key))).toEqual(['kept', 'made']);
  });

  test('a refused job costs its own tick only, and its data stays out of the log', async () => {
    let refusals = 0;
    const onEnqueue = ({ name, data }: { name: string; data: unknown }) => {
      if (name === 'picky' && refusals++ === 0) throw new TypeError(`no tenant for ${data}`);
    };
    const recurring = { picky: task('picky', { data: 'hunter2' }), plain: task('plain') };
    const { runs, logs } = await bootScheduler(await createDatabase(kind), { recurring, hooks: { onEnqueue } });
    expect(await tickAfter(runs, 'picky', 0)).toBeGreaterThan(await tickAfter(runs, 'plain', 0));
    expect(logs.matching('recurring.refused')).toHaveLength(1);
    expect(logs.text).not.toContain('hunter2');
  });
});
