import { SolidQueue, type JobOptions } from 'nestjs-solid-queue';
import { DataSource } from 'typeorm';
import { boot, note, orders } from './child-app.js';
import { CONCURRENCY_LIMIT, MIX, RATE_LIMIT, seeded, type Kind, type Task } from './plan.js';

const app = await boot({ workers: false });
const [solidQueue, dataSource] = [app.get(SolidQueue), app.get(DataSource)];
const [plain, mixed] = [solidQueue.queue('plain'), solidQueue.queue('mixed')];
const random = seeded(orders.number);
const below = (limit: number) => Math.floor(random() * limit);

type Jobs = { name: string; data: Task; options?: JobOptions }[];
type Answer = 'stored' | 'rolledBack' | 'duplicate';
interface Shape extends Omit<Task, 'serial'> {
  count?: number;
  key?: string;
  options?: JobOptions;
}

let nextSerial = orders.number * 1e8;
let stored = 0;

/** Makes one call. If it throws, its outcome is unknown, and the ledger has the question with no answer. */
async function ask(kind: Kind, shape: Shape, call: (jobs: Jobs) => Promise<Answer | object>): Promise<void> {
  const { count = MIX[kind as keyof typeof MIX], key = '', options, ...task } = shape;
  const first = nextSerial;
  nextSerial += count;
  note('asked', first, count, kind, key);
  const jobs = Array.from({ length: count }, (_, index) => ({
    name: kind,
    data: { serial: first + index, ...task },
    options,
  }));
  const given = await call(jobs).catch(() => undefined);
  if (!given) return;
  const answer = typeof given === 'string' ? given : 'stored';
  note('answered', first, answer);
  if (answer === 'stored') stored += count;
}

const inBulk = (kind: Kind, shape: Shape) => ask(kind, shape, (jobs) => mixed.addBulk(jobs));

const oneByOne = (kind: 'single' | 'unique', shape: Shape) =>
  Array.from({ length: MIX[kind] }, () =>
    ask(kind, { ...shape, count: 1 }, async ([job]) =>
      (await mixed.add(job!.name, job!.data, job!.options)).duplicate ? 'duplicate' : 'stored',
    ),
  );

class ChangeOfMind extends Error {}

const inTransaction = (kind: 'committed' | 'rolledBack') =>
  ask(kind, {}, async (jobs) => {
    try {
      return await dataSource.transaction(async (manager) => {
        const added = await mixed.addBulk(jobs, { manager });
        if (kind === 'rolledBack') throw new ChangeOfMind();
        return added;
      });
    } catch (error) {
      if (error instanceof ChangeOfMind) return 'rolledBack';
      throw error;
    }
  });

const asBatch = (fails: boolean) =>
  ask('member', { key: fails ? 'fails' : '' }, (jobs) => {
    if (fails) jobs[0]!.data.failures = 1;
    const callback = (name: string) => ({ queue: 'callbacks', name, data: jobs[0]!.data.serial });
    const callbacks = { onSuccess: callback('success'), onFailure: callback('failure'), onFinish: callback('finish') };
    return solidQueue.batch(callbacks, (batch) => batch.addBulk('mixed', jobs));
  });

async function round(size: number): Promise<void> {
  const retries = { attempts: 3, backoff: 20 };
  const key = `key-${below(6)}`;
  // One call at a time for each line, so that the order of its commits is that of its serials.
  const line = `line-${orders.number}-${below(4)}`;
  const others = Object.values(MIX).reduce((sum, count) => sum + count);
  await Promise.all([
    ask('plain', { count: size - others }, (jobs) => plain.addBulk(jobs)),
    ...oneByOne('single', {}),
    ...oneByOne('unique', { key, sleep: 20, options: { unique: { key, while: 'unfinished' } } }),
    inBulk('delayed', { options: { delay: below(1500), priority: below(3) - 1 } }),
    inBulk('flaky', { failures: 1 + below(2), options: retries }),
    inBulk('doomed', { failures: 3, options: retries }),
    inBulk('slow', { sleep: below(800) }),
    inBulk('limited', { key, sleep: 10, options: { concurrencyLimit: { key, max: CONCURRENCY_LIMIT } } }),
    inBulk('rated', { key, options: { rateLimit: { key, ...RATE_LIMIT } } }),
    inBulk('ordered', {
      key: line,
      sleep: 5,
      failures: Number(below(8) === 0),
      options: { ...retries, priority: below(3), concurrencyLimit: { key: line, ordered: true } },
    }),
    ask('effect', { sleep: below(200), options: { attempts: 1000, backoff: 200 } }, (jobs) =>
      solidQueue.queue('effects').addBulk(jobs),
    ),
    asBatch(below(4) === 0),
  ]);
  await inTransaction('committed');
  await inTransaction('rolledBack');
}

process.on('message', async (size: number) => {
  stored = 0;
  await round(size);
  process.send!({ stored });
});
process.send!('ready');
