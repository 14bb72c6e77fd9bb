import { expect, test } from '@jest/globals';
import { Redis } from 'ioredis';
import pg from 'pg';
import {
  createDatabase,
  describeEachDatabase,
  needs,
  onCleanup,
  startChild,
  startMysql,
  startPgBouncer,
  startPostgres,
  startProxy,
  startRedis,
  TestDatabase,
  until,
} from './index.js';
import { launchPglite } from './servers/index.js';

// The fault tests prove nothing unless these tools do what they say.

describeEachDatabase('a test database', (kind) => {
  test.each([1, 2])('starts empty (%i)', async () => {
    const database = await createDatabase(kind);
    await database.query('CREATE TABLE notes (id int)');
    expect(await database.query('SELECT * FROM notes')).toEqual([]);
  });
});

for (const [kind, start] of [
  ['postgres', startPostgres],
  ['mysql', startMysql],
] as const) {
  needs(kind, 'openssl').test(`a private ${kind} demands its password and TLS, and survives a crash`, async () => {
    const server = await start({ password: 'p@ss/word', tls: true });
    await new TestDatabase(server.url, server.ca).query('CREATE TABLE notes (id int)');
    await server.restart('immediate');

    expect(await new TestDatabase(server.url, server.ca).query('SELECT * FROM notes')).toEqual([]);
    await expect(new TestDatabase(server.url).connect()).rejects.toThrow();
    await expect(new TestDatabase(server.url.replace('word', ''), server.ca).connect()).rejects.toThrow();
  });
}

needs('redis', 'openssl').test('a private Redis takes a password and TLS', async () => {
  const server = await startRedis({ password: 'secret', tls: true });
  const redis = new Redis(server.url, { tls: { ca: server.ca } });
  onCleanup(() => redis.disconnect());
  expect(await redis.ping()).toBe('PONG');
});

needs('postgres', 'pgbouncer').test('a pool of one serves every client from one session', async () => {
  const { url } = await startPgBouncer((await createDatabase()).url, { poolSize: 1 });
  const session = () => new TestDatabase(url).query('SELECT pg_backend_pid()');
  expect(await session()).toEqual(await session());
});

needs('postgres').test('the proxy counts round trips, holds traffic back and loses a reply', async () => {
  const direct = await createDatabase();
  const proxy = await startProxy(direct.url);
  const proxied = new TestDatabase(proxy.url);
  await proxied.query('CREATE TABLE notes (id int)');

  proxy.roundTrips = 0;
  proxy.silence();
  const held = proxied.query('INSERT INTO notes VALUES (1)');
  await until(() => proxy.roundTrips === 1);
  expect(await direct.query('SELECT id FROM notes')).toEqual([]);
  proxy.heal();
  await held;

  const dropped = proxy.dropReplyTo(/INSERT/);
  await expect(proxied.query('INSERT INTO notes VALUES (2)')).rejects.toThrow();
  await dropped;
  expect(await direct.query('SELECT id FROM notes')).toEqual([{ id: 1 }, { id: 2 }]);
});

test('PGlite keeps concurrent clients apart, through errors and abandoned transactions', async () => {
  const server = await launchPglite();
  onCleanup(() => server.dispose());
  const database = new TestDatabase(server.url);
  await database.query('CREATE TABLE notes (id int)');

  const leaver = new pg.Client(server.url);
  await leaver.connect();
  await leaver.query('BEGIN; INSERT INTO notes VALUES (1)');
  const waiting = database.query('SELECT * FROM notes');
  await leaver.end();
  expect(await waiting).toEqual([]);

  const numbers = [...Array(300).keys()];
  const answers = numbers.map((n) =>
    database.query(`SELECT ${n} * $1::int / $1::int AS n`, [n % 7]).then(
      ([row]) => row.n,
      (error) => error.message,
    ),
  );
  expect(await Promise.all(answers)).toEqual(numbers.map((n) => (n % 7 ? n : 'division by zero')));
});

test('a child exchanges messages and takes signals', async () => {
  const child = await startChild('test/support/fixtures/echo.ts');
  await child.message('ready');
  child.send('hello');
  expect(await child.message('echo')).toEqual({ type: 'echo', message: 'hello' });
  expect(await child.kill('SIGTERM')).toEqual({ code: null, signal: 'SIGTERM' });
});
