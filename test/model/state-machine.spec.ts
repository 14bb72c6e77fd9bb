import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { Recovery } from '../../lib/maintenance/recovery.js';
import { FollowUp } from '../../lib/queue/follow-up.js';
import { RecurringTasks } from '../../lib/recurring/recurring-tasks.js';
import { readClaims } from '../../lib/storage/claim-store.js';
import { Database } from '../../lib/storage/database.js';
import { MoveStore } from '../../lib/storage/move-store.js';
import { registerProcess } from '../../lib/storage/process-store.js';
import { freeLingeringSlot } from '../../lib/storage/slot-store.js';
import { sql, table } from '../../lib/storage/sql.js';
import { bootApp } from '../support/app.js';
import { createDatabase, describeEachDatabase } from '../support/index.js';
import { Model, type ModelJob, RATE } from './model.js';

const HOUR = 3_600_000;
const PROCESS = { id: 'model-process-01', hostname: 'model', pid: 1, declares: null, handles: [] };

const newJob = fc.record({
  priority: fc.integer({ min: -1, max: 1 }),
  delayed: fc.constantFrom(false, false, false, true),
  limit: fc.constantFrom(undefined, 'two', 'line', 'rate'),
  unique: fc.constantFrom(undefined, undefined, undefined, 'a', 'b'),
});
const step = fc.record({
  action: fc.constantFrom(
    ...'add add add batch claim claim claim settle settle settle settle settleTwice cancel remove retry runNow crash tick'.split(
      ' ',
    ),
  ),
  jobs: fc.array(newJob, { minLength: 1, maxLength: 3 }),
  outcome: fc.constantFrom('completed', 'completed', 'completed', 'failed', 'retrying', 'postponed', 'unstarted'),
  pick: fc.nat(1000),
});

const optionsOf = ({ priority, delayed, limit, unique }) => ({
  priority,
  delay: delayed ? HOUR : undefined,
  unique: unique && { key: unique, while: 'unfinished' },
  rateLimit: limit === 'rate' ? { key: 'r', max: RATE, per: HOUR } : undefined,
  concurrencyLimit: { two: { key: 'two', max: 2 }, line: { key: 'line', ordered: true } }[limit],
});

/** Plays each step on the real storage and on the model. It stands in for the worker, so that nothing runs by itself. */
async function bootActions(kind, model: Model) {
  const app = await bootApp({ database: await createDatabase(kind), options: { autoStart: false } });
  const { solidQueue } = app;
  const [database, moves, followUp] = [app.get(Database), app.get(MoveStore), app.get(FollowUp)];
  const register = () => registerProcess(database, PROCESS, { aliveThreshold: HOUR, listening: null, status: {} });
  await register();
  await app.get(RecurringTasks).declare({});
  await solidQueue.upsertRecurring('daily', { schedule: 'every day at 9am', queue: 'ticks', name: 'tick' });
  const claimed = new Map<string, any>();
  const stale: any[] = [];
  let claims = 0;

  const choose = (pick, test: (job: ModelJob) => boolean = () => true) =>
    model.jobs.filter(test)[pick % model.jobs.filter(test).length];
  const added = ({ limit, ...job }, id, batch?) =>
    model.add({
      ...job,
      id,
      batch,
      state: '',
      attemptsUsed: 0,
      rated: limit === 'rate',
      key: limit === 'rate' ? undefined : limit,
    } as ModelJob);
  const move = async (job, outcome) => {
    const { refused, effects } = await moves.move('worker', [{ job, from: 'running', token: job.token, outcome }]);
    followUp.after(effects);
    return [...refused.values()][0];
  };
  const end =
    (action, state, applies) =>
    async ({ pick }) => {
      const job = choose(pick);
      if (!job) return;
      expect(await solidQueue[action](job.id)).toBe(applies(job));
      if (job.state === 'running') {
        const effects = await freeLingeringSlot(database, claimed.get(job.id).token, Number(job.id));
        if (effects) followUp.after(effects);
        stale.push(claimed.get(job.id));
      }
      if (applies(job)) model.finish(job, state);
    };

  const actions = {
    async add({ jobs }) {
      const results = await solidQueue
        .queue('q')
        .addBulk(jobs.map((job) => ({ name: 'job', data: null, options: optionsOf(job) })));
      jobs.forEach((job, index) => {
        const holder = model.holderOf(job.unique);
        expect(results[index]).toEqual({ id: holder?.id ?? results[index].id, duplicate: holder !== undefined });
        if (!holder) added(job, results[index].id);
      });
    },
    async batch({ jobs }) {
      const members = jobs.map((job) => ({ ...job, unique: undefined }));
      let results;
      const { id } = await solidQueue.batch({ onFinish: { queue: 'callbacks', name: 'done' } }, async (batch) => {
        results = await batch.addBulk(
          'q',
          members.map((job) => ({ name: 'job', data: null, options: optionsOf(job) })),
        );
      });
      model.batches.push({ id, members: new Map(), state: 'running' });
      members.forEach((job, index) => added(job, results[index].id, model.batches.at(-1)));
    },
    async claim({ jobs: { length: limit }, pick }) {
      const sources = [
        { token: `${PROCESS.id}.${++claims}`, queue: 'q', names: pick % 2 ? null : ['job', 'other'], after: null },
      ];
      const [{ jobs }] = await database.session('worker', (session) =>
        session.dialect.claim(session, PROCESS.id, [{ limit, maxBytes: 1e6, sources }]),
      );
      expect(jobs.map(({ id, attempts }) => [String(id), attempts])).toEqual(
        model.claim(limit).map(({ id, attemptsUsed }) => [id, attemptsUsed]),
      );
      for (const job of jobs) claimed.set(String(job.id), job);
    },
    async settle({ pick, outcome: type }) {
      const job = choose(pick, ({ state }) => state === 'running');
      if (!job) return;
      const delay = pick % 3 === 0 ? HOUR : 0;
      const error = ['failed', 'retrying'].includes(type)
        ? { error: { name: 'Error', message: 'no', stack: null } }
        : {};
      const rest = { completed: { result: null }, retrying: { delay }, postponed: { delay, started: true } }[type];
      expect(await move(claimed.get(job.id), { type, ...error, ...rest })).toBeUndefined();
      stale.push(claimed.get(job.id));
      if ('error' in error) job.attemptsUsed++;
      if (type === 'unstarted') job.state = 'ready';
      else if (type === 'completed' || type === 'failed') model.finish(job, type);
      else model.comeBack(job, delay > 0);
    },
    async settleTwice({ pick }) {
      if (stale.length > 0)
        expect(await move(stale[pick % stale.length], { type: 'completed', result: null })).toBe('lost');
    },
    cancel: end('cancel', 'cancelled', ({ state }) => !['completed', 'failed', 'cancelled'].includes(state)),
    remove: end('remove', 'removed', () => true),
    async retry({ pick }) {
      const job = choose(pick, ({ state }) => state !== 'blocked' && state !== 'ready');
      const applies = job?.state === 'failed' || job?.state === 'cancelled';
      expect(await solidQueue.retry(job?.id ?? '0')).toBe(applies);
      if (applies) model.revive(job);
    },
    async runNow({ pick }) {
      const job = choose(pick, ({ state }) => state === 'scheduled');
      expect(await solidQueue.runNow(job?.id ?? '0')).toBe(job !== undefined);
      if (job) model.comeBack(job, false);
    },
    async crash() {
      await app.get(Recovery).recoverProcess(PROCESS.hostname, PROCESS.pid);
      await register();
      for (const job of model.jobs.filter(({ state }) => state === 'running')) {
        stale.push(claimed.get(job.id));
        model.comeBack(job, false);
      }
    },
    async tick() {
      await database.query(
        'call',
        sql`UPDATE ${table('recurring')} SET next_at = ${Date.now() - 100 * HOUR}, last_at = NULL`,
      );
      const { duty } = app.get(RecurringTasks);
      await Promise.all([duty.run(), duty.run()]);
      model.ticks++;
    },
  };
  return { actions, solidQueue, database, followUp };
}

/** Every row that says where a job of `q` is. */
async function whereabouts(database) {
  const places = ['scheduled', 'intake', 'blocked', 'ready'] as const;
  const rows = await Promise.all([
    ...places.map((name) =>
      database.query('call', sql`SELECT id, ${name} AS state FROM ${table(name)} WHERE queue = 'q'`),
    ),
    database.query('call', sql`SELECT id, state FROM ${table('finished')}`),
    readClaims(database.reader('call')).then((claims) =>
      claims.flatMap(({ ids }) => ids.map((id) => ({ id, state: 'running' }))),
    ),
  ]);
  return rows
    .flat()
    .map(({ id, state }) => `${id} ${state}`)
    .sort();
}

describeEachDatabase('the job state machine', (kind) => {
  test.each([1, 2, 3])('agrees with a simple model, with each job in exactly one state (seed %i)', async (seed) => {
    const model = new Model();
    const { actions, solidQueue, database, followUp } = await bootActions(kind, model);
    for (const [index, next] of fc.sample(step, { seed, numRuns: 200 }).entries()) {
      await actions[next.action](next);
      await followUp.idle();
      model.settle();
      const after = `step ${index}, ${next.action}`;
      expect({ after, jobs: await whereabouts(database) }).toEqual({
        after,
        jobs: model.jobs.map(({ id, state }) => `${id} ${state}`).sort(),
      });
    }

    const { jobs } = await solidQueue.list({ queue: 'q' }, { limit: 1000 });
    expect(jobs.map(({ id, state }) => [id, state]).reverse()).toEqual(model.jobs.map(({ id, state }) => [id, state]));
    for (const { id, state, members } of model.batches) {
      const count = (wanted) => [...members.values()].filter((member) => member === wanted).length;
      expect(await solidQueue.getBatch(id)).toMatchObject({
        state,
        pending: count('pending'),
        failed: count('failed'),
        cancelled: count('cancelled'),
      });
    }
    const callbacks = (await solidQueue.list({ queue: 'callbacks' }, { limit: 1000 })).jobs.map(
      ({ batchId }) => batchId,
    );
    expect(callbacks.sort()).toEqual(model.batches.flatMap(({ id, state }) => (state === 'running' ? [] : id)).sort());
    expect((await solidQueue.queue('ticks').counts()).ready).toBe(model.ticks);
  });
});
