import { expect } from '@jest/globals';
import { createDatabase, describeEachDatabase, needs, until, type TestDatabase } from '../support/index.js';
import { bootClient, bootWorker, STEADY, tableOf } from './cast.js';

const MB = 1_000_000;
const jobs = (count: number, name: string, data: unknown = null) =>
  Array.from({ length: count }, () => ({ name, data }));

/** Records `measure` of the rows that each statement inserts into a table. */
async function watchInserts(database: TestDatabase, table: string, measure: string) {
  await database.query(`CREATE TABLE seen (amount int);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN INSERT INTO seen SELECT ${measure} FROM added; RETURN NULL; END $$;
    CREATE TRIGGER note AFTER INSERT ON solid_queue.${table} REFERENCING NEW TABLE AS added EXECUTE FUNCTION note()`);
  return async () => (await database.query('SELECT amount FROM seen')).map(({ amount }) => amount as number);
}

needs('postgres').describe('large payloads', () => {
  needs().test('bound a coalesced enqueue by bytes', async () => {
    const database = await createDatabase();
    const client = await bootClient(database);
    const statements = await watchInserts(database, 'jobs', 'count(*)');

    await Promise.all(jobs(200, 'quick').map(() => client.add('quick')));
    expect(await statements()).toEqual([200]);

    await Promise.all(jobs(20, 'quick').map(() => client.add('quick', 'x'.repeat(MB))));
    expect((await statements()).slice(1)).toEqual([4, 4, 4, 4, 4]);
  });

  needs().test('bound a claim, and what is prefetched, by bytes', async () => {
    const database = await createDatabase();
    const worker = await bootWorker(database, { concurrency: 4, options: { ...STEADY, autoStart: false } });
    const held = await watchInserts(
      database,
      'claims',
      `(SELECT count(*) FROM solid_queue.jobs WHERE size >= ${MB} AND id IN (SELECT unnest(string_to_array(job_ids, ','))::bigint FROM solid_queue.claims))`,
    );
    // Quick jobs open the prefetch wide; then the large ones take every slot and keep it.
    await worker.queue.addBulk([...jobs(2000, 'quick'), ...jobs(40, 'hold', 'x'.repeat(MB))]);
    await worker.solidQueue.start();
    await until(async () => worker.notes('ran').length === 2004 && (await worker.queue.counts()).running === 4);

    // Beside the four running: less than 8 MB waiting, and one more claim of 8 MB.
    expect(Math.max(...(await held()))).toBeGreaterThanOrEqual(4);
    expect(Math.max(...(await held()))).toBeLessThanOrEqual(4 + 8 + 8);
    worker.release();
    await until(() => worker.notes('completed').length === 2040);
  });
});

describeEachDatabase('batching', (kind) => {
  needs(kind).test('prefetched jobs go back when the slots turn slow, and another worker runs them', async () => {
    const database = await createDatabase(kind);
    const first = await bootWorker(database, { concurrency: 2, options: { ...STEADY, autoStart: false } });
    await first.queue.addBulk([...jobs(500, 'quick'), ...jobs(2, 'hold'), ...jobs(50, 'quick')]);
    await first.solidQueue.start();
    await until(() => first.notes('completed').length === 500 && first.notes('ran').length === 502);
    await until(async () => (await first.queue.counts()).ready === 50);

    const second = await bootWorker(database);
    await until(() => second.notes('completed').length === 50);
    expect(second.notes('ran').map(({ attempt }) => attempt)).toEqual(Array(50).fill(1));
    expect(first.notes('ran')).toHaveLength(502);
  });

  needs(kind).test('jobs that go back keep their turn', async () => {
    const database = await createDatabase(kind);
    const worker = await bootWorker(database, { concurrency: 1, options: { ...STEADY, autoStart: false } });
    const stretch = [...jobs(300, 'quick'), ...jobs(1, 'freeze', 120)];
    const added = await worker.queue.addBulk([...stretch, ...stretch, ...stretch, ...jobs(3000, 'quick')]);
    await worker.solidQueue.start();
    await until(() => worker.notes('completed').length === added.length, { interval: 100 });

    const overtakers = worker.notes('ran').filter(({ id }, index) => id !== added[index]!.id);
    expect(overtakers.slice(0, 1)).toEqual([]);
  });

  needs(kind).test('a row that the database refuses fails only its own add', async () => {
    const database = await createDatabase(kind);
    const client = await bootClient(database);
    const table = tableOf(database, 'jobs');
    await database.query(
      kind === 'sqlite'
        ? `CREATE TRIGGER no_bad BEFORE INSERT ON ${table} WHEN NEW.name = 'bad' BEGIN SELECT RAISE(ABORT, 'no_bad'); END`
        : `ALTER TABLE ${table} ADD CONSTRAINT no_bad CHECK (name <> 'bad')`,
    );

    const names = Array.from({ length: 40 }, (_, index) => (index === 7 || index === 30 ? 'bad' : 'good'));
    const answers = await Promise.allSettled(names.map((name, index) => client.add(name, index)));

    for (const [index, answer] of answers.entries()) {
      if (names[index] === 'bad')
        expect(answer).toMatchObject({ reason: { message: expect.stringContaining('no_bad') } });
      else expect((await client.job((answer as PromiseFulfilledResult<string>).value)).data).toBe(index);
    }
    expect(await client.queue.counts()).toMatchObject({ ready: 38 });
  });
});
