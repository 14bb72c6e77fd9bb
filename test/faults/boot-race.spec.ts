import { beforeAll, expect } from '@jest/globals';
import {
  createDatabase,
  describeEachDatabase,
  needs,
  startPgBouncer,
  TestDatabase,
  type Child,
} from '../support/index.js';
import { bootClient, loadChild, spawnWorker, STEADY } from './cast.js';

// Loaded once and booted on a word, so that all ten reach the database together.
let children: Child[];
beforeAll(async () => {
  children = await Promise.all(Array.from({ length: 10 }, () => loadChild()));
}, 120_000);

async function race(database: TestDatabase) {
  for (const child of children) {
    child.stdout = child.stderr = '';
    child.messages.length = 0;
  }
  await Promise.all(
    children.map((child) =>
      spawnWorker(database, { options: { ...STEADY, heartbeatInterval: '5s', pollingInterval: 500 } }, child),
    ),
  );

  const client = await bootClient(database, { migrate: false });
  await client.reached('completed', await client.add('quick'));
  expect((await client.solidQueue.stats()).processes).toHaveLength(10);
  for (const child of children) child.send({ type: 'close' });
  await Promise.all(children.map((child) => child.message('closed')));

  const output = children.map((child) => child.output).join('');
  expect(output.match(/solid_queue\.schema\.migrated/g)).toHaveLength(1);
  expect(output).not.toMatch(/ERROR|database\.failed/);
}

describeEachDatabase('C13: ten processes on an empty database', (kind) => {
  needs(kind).test('all boot, and one migrates', async () => race(await createDatabase(kind)));
});

needs('postgres', 'pgbouncer').test(
  'C13: the same through PgBouncer, with fewer connections than processes',
  async () => {
    const pooler = await startPgBouncer((await createDatabase()).url, { poolSize: 3 });
    await race(new TestDatabase(pooler.url));
  },
);
