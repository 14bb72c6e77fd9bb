import { expect } from '@jest/globals';
import { createDatabase, needs, startProxy, TestDatabase, until } from '../support/index.js';
import { bootClient, bootWorker, BRISK, STEADY } from './cast.js';

const { test, describe } = needs('postgres');

async function throughProxy() {
  const database = await createDatabase();
  const client = await bootClient(database);
  const proxy = await startProxy(database.url);
  return { database, client, proxy, proxied: new TestDatabase(proxy.url) };
}

describe('a statement commits and its reply is lost', () => {
  for (const then of ['cut', 'silence'] as const) {
    test(`C10: a claim's jobs still run, once (${then})`, async () => {
      const { client, proxy, proxied } = await throughProxy();
      const worker = await bootWorker(proxied, { options: { ...STEADY, autoStart: false } });
      const ids = [await client.add('quick'), await client.add('quick', null, { concurrencyLimit: { key: 'k' } })];
      await client.reached('ready', ...ids);

      const dropped = proxy.dropReplyTo(/\.claim\(/, then);
      await worker.solidQueue.start();
      await dropped;
      if (then === 'silence') expect(await client.queue.counts()).toMatchObject({ running: 2 });

      expect(await client.reached('completed', ...ids)).toMatchObject([{ attempt: 1 }, { attempt: 1 }]);
      expect(worker.notes('ran')).toHaveLength(2);
    });
  }

  test('an enqueue is rejected and never sent again', async () => {
    const { client, proxy, proxied } = await throughProxy();
    const producer = await bootClient(proxied);

    void proxy.dropReplyTo(/\.enqueue\(/);
    const answers = await Promise.allSettled([1, 2, 3].map((data) => producer.add('quick', data)));
    expect(answers.map(({ status }) => status)).toEqual(['rejected', 'rejected', 'rejected']);

    await producer.add('quick', 4);
    expect((await client.solidQueue.list({ state: 'ready' })).jobs.map(({ data }) => data)).toEqual([1, 2, 3, 4]);
  });

  test('an enqueue with a unique key can be repeated safely', async () => {
    const { client, proxy, proxied } = await throughProxy();
    const producer = await bootClient(proxied);
    const add = () => producer.queue.add('quick', null, { unique: { key: 'order-1' } });

    void proxy.dropReplyTo(/COMMIT\0/);
    await expect(add()).rejects.toThrow();
    expect(await add()).toMatchObject({ duplicate: true });
    expect(await client.queue.counts()).toMatchObject({ ready: 1 });
  });

  // With no heartbeat to notice the job's absence, or to spring the trap, only the settlement is at work.
  const options = { ...STEADY, heartbeatInterval: '1h', aliveThreshold: '2h' } as const;

  test('a completion is recorded and announced once', async () => {
    const { client, proxy, proxied } = await throughProxy();
    const worker = await bootWorker(proxied, { label: 'worker', options });
    const id = await client.add('hold');
    await worker.noted('ran', id);

    const dropped = proxy.dropReplyTo(/\.complete\(/);
    worker.release();
    await dropped;
    await worker.noted('completed', id);
    await worker.close();

    expect(await client.job(id)).toMatchObject({ state: 'completed', result: 'worker' });
    expect([worker.notes('ran').length, worker.notes('completed').length]).toEqual([1, 1]);
    expect(worker.logs.matching('claim_lost')).toEqual([]);
  });

  test('a failure uses one attempt', async () => {
    const { client, proxy, proxied } = await throughProxy();
    const worker = await bootWorker(proxied, { options });
    const id = await client.add('hold-then-throw', null, { attempts: 3, backoff: '1h' });
    await worker.noted('ran', id);

    const dropped = proxy.dropReplyTo(/COMMIT\0/);
    worker.release();
    await dropped;
    await worker.noted('retrying', id);

    const job = await client.job(id);
    expect([job.state, job.errors.length, worker.notes('retrying').length]).toEqual(['scheduled', 1, 1]);
  });

  test("a handler's transaction with job.complete takes effect once, although the handler throws", async () => {
    const { database, client, proxy, proxied } = await throughProxy();
    await database.query('CREATE TABLE effects (label text)');
    const worker = await bootWorker(proxied, { label: 'worker', options });
    const id = await client.add('hold-then-write', null, { attempts: 3, backoff: 0 });
    await worker.noted('ran', id);

    let dropped: Promise<void> | undefined;
    worker.dataSource.subscribers.push({
      beforeTransactionCommit: () => void (dropped = proxy.dropReplyTo(/COMMIT\0/)),
    });
    worker.release();
    await worker.noted('refused', id);
    await dropped;
    await worker.noted('completed', id);

    expect(await client.job(id)).toMatchObject({ state: 'completed', errors: [] });
    expect(await database.query('SELECT label FROM effects')).toEqual([{ label: 'worker' }]);
    expect(worker.notes('ran')).toHaveLength(1);
  });
});

describe('a worker that was cut off while it settled, and lost its jobs meanwhile', () => {
  for (const heirFinishes of [false, true]) {
    test(`announces no outcome that was not stored (${heirFinishes ? 'finished' : 'running'} elsewhere)`, async () => {
      const { database, client, proxy, proxied } = await throughProxy();
      const worker = await bootWorker(proxied, { label: 'cut off', options: BRISK });
      const ids = [await client.add('hold'), await client.add('hold-then-throw')];
      await worker.noted('ran', ...ids);
      proxy.refuse();
      worker.release();

      const heir = await bootWorker(database, { label: 'heir' });
      await heir.noted('ran', ...ids);
      if (heirFinishes) {
        heir.release();
        await until(async () => (await client.queue.counts()).running === 0);
      }
      proxy.heal();
      await worker.close();

      expect([...worker.notes('completed'), ...worker.notes('failed')]).toEqual([]);
      expect(worker.logs.matching('job.claim_lost')).toHaveLength(2);
    });
  }
});
