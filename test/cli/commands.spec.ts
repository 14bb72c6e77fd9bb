import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { Processor } from 'nestjs-solid-queue';
import { parseDatabaseUrl } from '../../lib/cli/database-url.js';
import { bootApp } from '../support/app.js';
import { createDatabase, describeEachDatabase, needs, onCleanup, tempDirectory, until } from '../support/index.js';
import { cli } from './support.js';

@Processor('mail')
class FailingProcessor {
  process() {
    throw new Error('down');
  }
}

test("--version gives the package's", async () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect(await cli(['--version'])).toMatchObject({ code: 0, stdout: `${version}\n` });
});

describeEachDatabase('solid-queue', (kind) => {
  needs(kind).test('migrate --print changes nothing, and gives SQL that an app can boot on', async () => {
    const database = await createDatabase(kind);
    const { code, stdout } = await cli(['migrate', '--print', '--url', database.url]);
    expect(code).toBe(0);
    await expect(bootApp({ database, options: { migrate: false } })).rejects.toThrow('missing');

    const dataSource = await database.connect({ multipleStatements: true });
    if (kind === 'sqlite') (dataSource.driver as any).databaseConnection.exec(stdout);
    else await dataSource.query(stdout);
    const { solidQueue } = await bootApp({ database, options: { migrate: false } });
    expect(await solidQueue.queue('mail').add('welcome')).toMatchObject({ duplicate: false });
  });

  needs(kind).test('migrate makes the tables, which stats then reads', async () => {
    const database = await createDatabase(kind);
    const env = { DATABASE_URL: database.url };
    expect(await cli(['migrate', '--json'], env)).toMatchObject({ code: 0, json: { from: 0, to: 1 } });
    const { solidQueue } = await bootApp({ database, options: { migrate: false } });
    await solidQueue.queue('mail').add('welcome');
    expect((await cli(['stats'], env)).stdout).toMatch(/queue +scheduled +blocked +ready .*\nmail +0 +0 +1 /);
  });
});

needs('postgres').describe('on PostgreSQL', () => {
  test('migrate --print needs no rights', async () => {
    const database = await createDatabase();
    const url = new URL(database.url);
    url.username = `reader_${url.pathname.slice(1)}`;
    await database.query(`CREATE ROLE ${url.username} LOGIN`);
    onCleanup(() => database.query(`DROP ROLE ${url.username}`));
    expect((await cli(['migrate', '--print', '--schema', 'jobs', '--url', url.href])).stdout).toContain(
      'CREATE TABLE "jobs".ready',
    );
    expect(await cli(['migrate', '--url', url.href])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('permission denied'),
    });
  });

  test('pause and resume work in the schema given, and create no other', async () => {
    const database = await createDatabase();
    const mail = (await bootApp({ database, options: { schema: 'jobs' } })).solidQueue.queue('mail');
    const env = { DATABASE_URL: database.url, SOLID_QUEUE_MIGRATE: 'true' };
    await mail.add('welcome');
    expect(await cli(['pause', 'mail', '--json'], env)).toMatchObject({
      code: 1,
      json: { error: expect.stringContaining('tables are missing') },
    });
    expect((await cli(['pause', 'mail', 'mial', '--schema', 'jobs'], env)).stdout).toMatch(
      /^Paused mail\.\nPaused mial\..*spelling/,
    );
    expect(await mail.isPaused()).toBe(true);
    expect((await cli(['resume', 'mail'], { ...env, SOLID_QUEUE_SCHEMA: 'jobs' })).stdout).toBe('Resumed mail.\n');
    expect(await mail.isPaused()).toBe(false);
  });

  test('retry takes ids or a filter', async () => {
    const database = await createDatabase();
    const { solidQueue } = await bootApp({ database, providers: [FailingProcessor] });
    const mail = solidQueue.queue('mail');
    const [first] = await mail.addBulk(['a', 'a', 'a', 'b'].map((name) => ({ name, data: {} })));
    await until(async () => (await mail.counts()).failed === 4);
    await solidQueue.stop();

    const retry = (...args: string[]) => cli(['retry', '--json', '--url', database.url, ...args]);
    expect(await retry(first!.id, '999')).toMatchObject({
      code: 1,
      json: { retried: 1, skipped: [{ id: '999', state: null }] },
    });
    expect(await retry('--queue', 'mail', '--name', 'a', '--since', '1h')).toMatchObject({
      code: 0,
      json: { retried: 2 },
    });
    expect(await mail.counts()).toMatchObject({ ready: 3, failed: 1 });
  });
});

test('check reads both files with no database, and names a bad line', async () => {
  const [config, recurring] = ['queue.yml', 'recurring.yml'].map((name) => join(tempDirectory(), name)) as [
    string,
    string,
  ];
  writeFileSync(config, 'workers:\n  - queues: mail\n    threads: 3\n');
  writeFileSync(recurring, 'digest:\n  class: Digest\n  schedule: every day at 9am\n');
  const check = () => cli(['check', '--config', config, '--recurring', recurring]);
  expect(await check()).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/mail: threads 3[^]*digest: Digest, next at .*T09:00/),
  });
  writeFileSync(config, 'workers:\n  - queues: mail\n    thread: 3\n');
  expect(await check()).toMatchObject({ code: 1, stdout: expect.stringMatching(/FAIL[^]*queue\.yml:3[^]*PASS/) });
});

test('a SQLite file that is missing is not created', async () => {
  const file = join(tempDirectory(), 'typo.sqlite3');
  expect(await cli(['stats', '--url', `sqlite:${file}`])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no such file'),
  });
  expect(existsSync(file)).toBe(false);
});

test.each([
  [['stats'], 'No database was given'],
  [['retry'], 'either job ids, or a filter'],
  [['retry', '--since', '31/01/2030'], 'Expected a time'],
  [['stats', '--uri=postgres://app:hunter2@127.0.0.1/app'], 'unknown option'],
])('refuses %j', async (args, message) => {
  const { code, stderr } = await cli(args);
  expect(stderr).toContain(message);
  expect(stderr).not.toContain('hunter2');
  expect(code).toBe(2);
});

describe('a database URL', () => {
  test.each([
    'postgres:///app',
    'mysql://app:hunter2@db',
    'postgres://app:12/hunter2@db/app',
    'postgres://app:hunter2#@db/app',
    'postgres://app:12/a?hunter2@db/app',
    'redis://:hunter2@db/0',
    'hunter2',
    'sqlite:',
  ])('%s is refused, and not quoted', (url) => expect(() => parseDatabaseUrl(url)).toThrow(/^(?!.*hunter2).*URL/));

  test.each([
    [' PostgreSQL://app:hunter2@db:5433/app?password=hunter2\n', 'postgres', 'db:5433/app'],
    ['postgres:///app?host=/run/db', 'postgres', '/run/db/app'],
    ['mariadb://app:hunter2@db/app', 'mysql', 'db/app'],
    ['sqlite:///data/app.db', 'better-sqlite3', '/data/app.db'],
    ['sqlite:app.db', 'better-sqlite3', 'app.db'],
  ])('%j is read', (url, type, label) => expect(parseDatabaseUrl(url)).toMatchObject({ options: { type }, label }));
});
