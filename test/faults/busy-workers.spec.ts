import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { createDatabase, describeEachDatabase, needs, sleep, tempDirectory, until } from '../support/index.js';
import { bootClient, bootWorker, BRISK, spawnWorker, STEADY } from './cast.js';

const { test, describe } = needs('postgres');

describe('C6: a handler that blocks the event loop', () => {
  test('for less than the threshold runs once', async () => {
    const database = await createDatabase();
    const judge = await bootWorker(database, { names: ['other'] });
    const worker = await spawnWorker(database, { options: STEADY });
    const id = await judge.add('freeze', 10 * STEADY.heartbeatInterval);
    await worker.noted('completed', id);

    expect(worker.notes('ran')).toHaveLength(1);
    expect(worker.child.output).not.toContain('WARN');
  });

  test('for longer runs once, if no other worker is there to take over', async () => {
    const database = await createDatabase();
    const client = await bootClient(database);
    const worker = await spawnWorker(database);
    await worker.noted('completed', await client.add('freeze', 1.5 * BRISK.aliveThreshold));

    expect(worker.notes('ran')).toHaveLength(1);
    expect(worker.notes('aborted')).toEqual([]);
  });

  test('for longer loses its claim, which is reported with the likely cause', async () => {
    const database = await createDatabase();
    const client = await bootClient(database);
    const file = join(tempDirectory(), 'thaw');
    const frozen = await spawnWorker(database, { label: 'frozen' });
    const id = await client.add('freeze-until-file', { file, label: 'frozen' });
    await frozen.noted('ran', id);
    await bootWorker(database, { label: 'heir' });
    await client.reached('completed', id);

    writeFileSync(file, '');
    await frozen.child.printed(new RegExp(`job\\.claim_lost: Job ${id} .*blocked the event loop`));
    expect((await client.job(id)).result).toBe('heir');
    expect(frozen.notes('completed')).toEqual([]);
  });
});

test('synchronous handlers, back to back, do not starve the heartbeat', async () => {
  const database = await createDatabase();
  const worker = await bootWorker(database, {
    concurrency: 500,
    options: { ...STEADY, heartbeatInterval: 20, autoStart: false },
  });
  await database.query(`CREATE TABLE beats (running int);
    CREATE FUNCTION note_beat() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN INSERT INTO beats SELECT count(*) FROM solid_queue.finished; RETURN NULL; END $$;
    CREATE TRIGGER note_beat AFTER UPDATE ON solid_queue.processes EXECUTE FUNCTION note_beat()`);
  // One claim takes them all, so no wait for the database falls between two handlers.
  await worker.queue.addBulk(Array.from({ length: 500 }, () => ({ name: 'freeze', data: 4 })));
  await worker.solidQueue.start();
  await until(() => worker.notes('completed').length === 500);

  const [{ beats }] = await database.query('SELECT count(*)::int AS beats FROM beats WHERE running BETWEEN 1 AND 499');
  expect(beats).toBeGreaterThanOrEqual(3);
});

describeEachDatabase('C7: two versions of an app', (kind) => {
  needs(kind).test("fail none of each other's jobs, and leave unhandled jobs in sight", async () => {
    const database = await createDatabase(kind);
    const old = await bootWorker(database, { label: 'old', names: ['kept', 'dropped'] });
    const unhandled = await old.queue.addBulk(Array.from({ length: 50 }, () => ({ name: 'future', data: null })));
    const added = await old.add('added');
    expect(await old.reached('completed', await old.add('dropped'))).toMatchObject([{ result: 'old' }]);
    expect((await old.job(added)).state).toBe('ready');

    const next = await bootWorker(database, { label: 'new', names: ['kept', 'added'] });
    const ids = [added, await next.add('dropped'), await next.add('kept')];
    expect(await next.reached('completed', ...ids)).toMatchObject([{ result: 'new' }, { result: 'old' }, {}]);

    const { queues, processes } = await next.solidQueue.stats();
    expect(queues).toMatchObject([{ name: 'work', counts: { ready: 50, running: 0, failed: 0, completed: 4 } }]);
    expect(processes.map(({ handles }) => handles[0]!.names)).toEqual([
      ['kept', 'dropped'],
      ['kept', 'added'],
    ]);
    expect((await next.solidQueue.list({ state: 'ready' })).jobs.map(({ id }) => id)).toEqual(
      unhandled.map(({ id }) => id),
    );
  });
});

describeEachDatabase(
  "C8: handlers that hold the app's whole pool past the threshold",
  (kind) => {
    needs(kind).test('run once, while other jobs are added, claimed and settled', async () => {
      const database = await createDatabase(kind);
      const worker = await bootWorker(database, { options: BRISK, typeorm: { poolSize: 2 } });
      const ids = await Promise.all([1, 2, 3].map(() => worker.add('hold-a-connection')));
      await worker.noted('ran', ...ids);
      await worker.reached('completed', await worker.add('quick'));

      const judge = await bootWorker(database);
      await sleep(2.5 * BRISK.aliveThreshold);
      worker.release();
      await worker.reached('completed', ...ids);

      expect(worker.notes('ran')).toHaveLength(4);
      expect(judge.notes('ran')).toEqual([]);
    });
  },
  ['postgres', 'mysql'],
);
