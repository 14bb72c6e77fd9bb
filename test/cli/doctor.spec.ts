import { createServer, type AddressInfo } from 'node:net';
import { expect, test } from '@jest/globals';
import { Processor } from 'nestjs-solid-queue';
import { bootApp } from '../support/app.js';
import {
  createDatabase,
  needs,
  onCleanup,
  sharedRedisUrl,
  startPgBouncer,
  type TestDatabase,
  until,
} from '../support/index.js';
import type { DatabaseKind } from '../support/needs.js';
import { cli } from './support.js';

@Processor('mail')
class MailProcessor {
  process() {}
}

async function doctor(url: string, ...args: string[]) {
  const { code, json, output } = await cli(['doctor', '--url', url, '--json', ...args]);
  return { code, output, checks: Object.fromEntries(json.checks.map((check: any) => [check.name, check])) };
}

async function bootWorker(database: TestDatabase, options = {}) {
  const app = await bootApp({ database, providers: [MailProcessor], options: { heartbeatInterval: 100, ...options } });
  await until(async () => (await app.solidQueue.stats()).processes.every(({ wakeUp }) => wakeUp));
  return app;
}

/** Gives the pid of a session that holds a snapshot. */
async function holdSnapshot(database: TestDatabase, table: string, pid: string): Promise<number> {
  const runner = (await database.connect({ applicationName: 'nightly_report' })).createQueryRunner();
  await runner.startTransaction('REPEATABLE READ');
  onCleanup(() => runner.rollbackTransaction().then(() => runner.release()));
  return Number((await runner.query(`SELECT ${pid} AS pid, 'private text' FROM ${table}`))[0].pid);
}

const warning = (pattern: string) => ({
  status: 'WARN',
  message: expect.stringMatching(pattern),
  cure: expect.any(String),
});

needs('postgres').test('passes on a healthy PostgreSQL', async () => {
  const database = await createDatabase();
  await bootWorker(database);
  const { code, stdout } = await cli(['doctor', '--max-transaction-age', '1h'], { DATABASE_URL: database.url });
  expect(
    stdout
      .trimEnd()
      .split('\n')
      .map((line) => line.split(/ +/, 2).join(' ')),
  ).toEqual(
    ['connection', 'schema', 'wake-up', 'transports', 'processes', 'unhandled', 'backlog', 'transactions'].map(
      (name) => `PASS ${name}`,
    ),
  );
  expect(stdout).toContain('postgresql_notify');
  expect(code).toBe(0);
});

needs('postgres', 'pgbouncer').test('warns of polling through PgBouncer, and still succeeds', async () => {
  const database = await createDatabase();
  await bootApp({ database });
  const pooler = await startPgBouncer(database.url);
  expect(await doctor(pooler.url)).toMatchObject({
    code: 0,
    checks: {
      schema: { status: 'PASS' },
      'wake-up': { ...warning('polling'), capability: { adapter: 'polling', crossesProcesses: false } },
    },
  });
});

needs('postgres', 'redis').test('warns of workers on different transports', async () => {
  const database = await createDatabase();
  await bootWorker(database);
  await bootWorker(database, { redisUrl: await sharedRedisUrl() });
  expect((await doctor(database.url)).checks.transports).toMatchObject(warning('listen on postgres.* and redis'));
});

const SESSIONS: Partial<Record<DatabaseKind, [prefix: string, pid: string]>> = {
  postgres: ['solid_queue.', 'pg_backend_pid()'],
  mysql: ['solid_queue_', 'CONNECTION_ID()'],
};

for (const kind of ['postgres', 'mysql'] as const) {
  needs(kind).test(
    `G2: names dead processes, unhandled jobs, a backlog and an old transaction on ${kind}`,
    async () => {
      const [prefix, pidOfSession] = SESSIONS[kind]!;
      const database = await createDatabase(kind);
      const { solidQueue } = await bootApp({ database });
      await solidQueue.queue('reports').add('monthly', {});
      await database.query(
        `INSERT INTO ${prefix}processes (id, started_at, heartbeat_at, expires_at, hostname, pid, handles, status) VALUES ('0', 0, 0, 0, 'gone', 7, '[]', '{}')`,
      );
      const pid = await holdSnapshot(database, `${prefix}meta`, pidOfSession);
      await new Promise((resolve) => setTimeout(resolve, kind === 'mysql' ? 1000 : 0));

      const url = database.url.replace(/^mysql/, 'mariadb');
      const { code, checks, output } = await doctor(url, '--max-latency', '1ms', '--max-transaction-age', '1ms');
      expect(checks).toMatchObject({
        'wake-up': { status: kind === 'mysql' ? 'WARN' : 'PASS' },
        processes: warning('gone:7'),
        unhandled: warning('"monthly" on reports \\(1\\)'),
        backlog: warning('reports'),
        transactions: warning(`pid ${pid} \\(${kind === 'mysql' ? '\\w+' : 'nightly_report'}, open for \\d+ m?s\\)`),
      });
      expect(output).not.toContain('private text');
      expect(code).toBe(0);
    },
  );
}

needs('postgres').test('fails on missing tables without creating them, and on a read-only database', async () => {
  const database = await createDatabase();
  expect(await doctor(database.url)).toMatchObject({
    code: 1,
    checks: { schema: { status: 'FAIL', message: expect.stringContaining('solid-queue migrate') } },
  });
  expect(await database.query("SELECT FROM pg_namespace WHERE nspname = 'solid_queue'")).toEqual([]);

  await bootApp({ database });
  await database.query(
    `ALTER DATABASE ${new URL(database.url).pathname.slice(1)} SET default_transaction_read_only = on`,
  );
  expect(await doctor(database.url)).toMatchObject({
    code: 1,
    checks: { schema: { status: 'FAIL', message: expect.stringContaining('read-only') } },
  });
});

test.each(['postgres', 'mysql'])('fails on an unreachable %s server, and prints no password', async (scheme) => {
  const server = createServer();
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));

  const { code, checks, output } = await doctor(`${scheme}://app:hunter2@127.0.0.1:${port}/app`);
  expect(checks).toEqual({
    connection: {
      name: 'connection',
      status: 'FAIL',
      message: expect.stringContaining('ECONNREFUSED'),
      cure: expect.any(String),
    },
  });
  expect(output).not.toContain('hunter2');
  expect(code).toBe(1);
});
