import { expect, jest } from '@jest/globals';
import { MoveStore } from '../../lib/storage/move-store.js';
import { createDatabase, describeEachDatabase, gate, needs, onCleanup, sleep, until } from '../support/index.js';
import { bootClient, bootWorker, BRISK, loadChild, spawnWorker, STEADY, suspend, tableOf } from './cast.js';

describeEachDatabase('a worker that dies or stalls', (kind) => {
  const { test } = needs(kind);

  test('C1: its jobs run again, and a live job that lasts ten thresholds is left alone', async () => {
    const database = await createDatabase(kind);
    const client = await bootClient(database);
    const victim = await spawnWorker(database);
    const orphans = [await client.add('hold'), await client.add('hold', null, { concurrencyLimit: { key: 'k' } })];
    await victim.noted('ran', ...orphans);
    await victim.child.kill();

    const patient = await bootWorker(database, { options: BRISK, names: ['sleep'] });
    const long = await client.add('sleep', 10 * BRISK.aliveThreshold);
    await patient.noted('ran', long);
    const heir = await bootWorker(database, { options: BRISK, label: 'heir' });
    heir.release();

    for (const job of await client.reached('completed', ...orphans)) {
      expect(job).toMatchObject({ result: 'heir', attempt: 1, errors: [] });
    }
    await client.reached('completed', long);
    expect(patient.notes('ran')).toHaveLength(1);
    expect(patient.notes('aborted')).toEqual([]);
    expect(
      heir
        .notes('ran')
        .map(({ id }) => id)
        .sort(),
    ).toEqual(orphans.sort());
  });

  test('C2: a job that always kills its process is failed, and its neighbours complete', async () => {
    const database = await createDatabase(kind);
    const client = await bootClient(database);
    const added = await client.queue.addBulk([
      { name: 'sleep', data: 100 },
      { name: 'crash', data: null, options: { attempts: 25 } },
      { name: 'sleep', data: 100 },
      { name: 'sleep', data: 100 },
    ]);
    const [before, killer, ...after] = added.map(({ id }) => id);
    const allFinished = async () => {
      const { completed, failed } = await client.queue.counts();
      return completed + failed === added.length;
    };

    let crashes = 0;
    for (; crashes < 10; crashes++) {
      const child = await loadChild();
      child.send({ type: 'boot', database: database.options, boot: { options: { ...BRISK, aliveThreshold: 300 } } });
      await until(async () => !child.running || (await allFinished()));
      if (child.running) break;
    }

    expect(crashes).toBe(5);
    expect(await client.job(killer!)).toMatchObject({
      state: 'failed',
      error: { name: 'ProcessCrashedError', message: expect.stringMatching(/crashed or was killed/) },
    });
    for (const id of [before!, ...after]) {
      expect(await client.job(id)).toMatchObject({ state: 'completed', attempt: 1, errors: [] });
    }
  }, 180_000);

  test('C3: suspended past the threshold, its outcomes change nothing, and it works again', async () => {
    const database = await createDatabase(kind);
    await database.query('CREATE TABLE effects (label varchar(20))');
    const client = await bootClient(database);
    const sleeper = await spawnWorker(database, { label: 'sleeper' });
    const ids = [await client.add('hold'), await client.add('hold-then-write'), await client.add('hold-then-throw')];
    await sleeper.noted('ran', ...ids);
    await suspend(sleeper.child, database);

    const heir = await bootWorker(database, { label: 'heir' });
    await heir.noted('ran', ...ids);
    sleeper.release();
    sleeper.child.signal('SIGCONT');
    const aborts = await sleeper.noted('aborted', ...ids);
    expect(aborts.map(({ error }) => error)).toEqual(ids.map(() => 'ClaimLostError'));
    expect(await sleeper.noted('refused', ids[1]!)).toMatchObject([{ error: 'ClaimLostError' }]);
    for (const id of ids) expect(await client.job(id)).toMatchObject({ state: 'running', errors: [] });

    heir.release();
    expect(await client.reached('completed', ids[0]!, ids[1]!)).toMatchObject([{ result: 'heir' }, { result: 'heir' }]);
    expect(await client.reached('failed', ids[2]!)).toMatchObject([{ errors: [{ message: 'Thrown by heir' }] }]);
    expect(await database.query('SELECT label FROM effects')).toEqual([{ label: 'heir' }]);
    expect([...sleeper.notes('completed'), ...sleeper.notes('failed')]).toEqual([]);

    await heir.close();
    expect(await client.reached('completed', await client.add('quick'))).toMatchObject([{ result: 'sleeper' }]);
    expect(sleeper.child.output).toContain('solid_queue.process.pruned');
  });

  test("C4: a job that settles between the recoverer's read and its write is untouched", async () => {
    const database = await createDatabase(kind);
    const silent = { ...STEADY, heartbeatInterval: '1h', aliveThreshold: '2h', wakeUpAdapter: 'in_process' } as const;
    const holder = await bootWorker(database, { label: 'holder', options: silent });
    const added = await holder.queue.addBulk([
      { name: 'hold', data: null },
      { name: 'hold-then-throw', data: null },
      { name: 'hold-then-throw', data: null, options: { attempts: 2, backoff: '1h' } },
    ]);
    const ids = added.map(({ id }) => id);
    await holder.noted('ran', ...ids);

    // No database can be made to pause at this point, so the recoverer's write is held on its way there.
    const [hasRead, mayWrite, hasWritten] = [gate<number>(), gate(), gate()];
    const { move } = MoveStore.prototype;
    const spy = jest.spyOn(MoveStore.prototype, 'move').mockImplementation(async function (
      this: MoveStore,
      lane,
      moves,
    ) {
      if (moves[0]?.outcome.type !== 'crashed') return move.call(this, lane, moves);
      hasRead.open(moves.length);
      await mayWrite.opened;
      return move.call(this, lane, moves).finally(hasWritten.open);
    });
    onCleanup(() => spy.mockRestore());
    await database.query(`UPDATE ${tableOf(database, 'processes')} SET expires_at = 0`);
    const recoverer = await bootWorker(database);
    expect(await hasRead.opened).toBe(3);

    holder.release();
    const settled = [
      ...(await holder.reached('completed', ids[0]!)),
      ...(await holder.reached('failed', ids[1]!)),
      ...(await holder.reached('scheduled', ids[2]!)),
    ];
    mayWrite.open();
    await hasWritten.opened;

    expect(await Promise.all(ids.map(holder.job))).toEqual(settled);
    expect(await holder.queue.counts()).toMatchObject({ ready: 0, running: 0, completed: 1, failed: 1, scheduled: 1 });
    expect(recoverer.notes('ran')).toEqual([]);
  });

  test('a job is cancelled from another process, and its late result is dropped', async () => {
    const database = await createDatabase(kind);
    const client = await bootClient(database);
    const worker = await spawnWorker(database, { options: STEADY });
    const [cancelled, neighbour] = (await client.queue.addBulk([1, 2].map((data) => ({ name: 'hold', data })))).map(
      ({ id }) => id,
    );
    await worker.noted('ran', cancelled!, neighbour!);

    expect(await client.solidQueue.cancel(cancelled!)).toBe(true);
    expect(await worker.noted('aborted', cancelled!)).toMatchObject([{ error: 'JobCancelledError' }]);
    worker.release();
    await worker.noted('completed', neighbour!);
    await sleep(2 * STEADY.heartbeatInterval);

    expect((await client.job(cancelled!)).state).toBe('cancelled');
    expect(worker.notes('completed')).toHaveLength(1);
    expect(worker.notes('aborted')).toHaveLength(1);
  });
});
