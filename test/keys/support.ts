import { Job, Processor } from 'nestjs-solid-queue';
import { FollowUp } from '../../lib/queue/follow-up.js';
import { bootApp } from '../support/app.js';
import { createDatabase, gate, onCleanup, until } from '../support/index.js';

/** Boots an app whose jobs run until the test ends them, on a queue named `q`. A job's data is its label. */
export async function bootHeld(kind, { database = undefined as any, options = {}, concurrency = 10 } = {}) {
  const started: any[] = [];
  const running = new Map<any, { job: Job; end: (error?: Error) => void }>();
  let open = false;

  @Processor('q', { concurrency })
  class Held {
    async process(job: Job) {
      started.push(job.data);
      if (open || job.name === 'quick') return;
      const { opened, open: end } = gate<Error | undefined>();
      running.set(job.data, { job, end });
      const error = await opened;
      if (error) throw error;
    }
  }

  database ??= await createDatabase(kind);
  // A long poll shows that every hand-over is signalled.
  const app = await bootApp({ database, providers: [Held], options: { pollingInterval: '60s', ...options } });
  const openAll = () => {
    open = true;
    for (const { end } of running.values()) end();
  };
  onCleanup(openAll);
  const state = async (added) => (await app.solidQueue.getJob((await added).id))?.state;

  return {
    solidQueue: app.solidQueue,
    dataSource: app.dataSource,
    app,
    database,
    queue: app.solidQueue.queue('q'),
    started,
    openAll,
    state,
    /** Waits until the keyed jobs added so far have joined their lines. */
    inLine: () => app.get(FollowUp).idle(),
    reaches: (added, wanted) => until(async () => (await state(added)) === wanted),
    runs: async (label) => (await until(() => running.get(label))).job,
    async end(label, error?: Error) {
      (await until(() => running.get(label))).end(error);
      running.delete(label);
    },
  };
}

/** Begins a transaction that the test ends. */
export async function begin(dataSource) {
  const runner = dataSource.createQueryRunner();
  await runner.startTransaction();
  const end = (how) => async () => {
    if (runner.isTransactionActive) await runner[how]();
    await runner.release();
  };
  onCleanup(end('rollbackTransaction'));
  return { manager: runner.manager, commit: end('commitTransaction'), rollback: end('rollbackTransaction') };
}
