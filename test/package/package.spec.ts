// One file, so that its tests share the builds and installs.
import { readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { beforeAll, describe, expect, test } from '@jest/globals';
import ts from 'typescript';
import { createDatabase, needs, sharedRedisUrl, type DatabaseKind, until } from '../support/index.js';
import { type AppKind, installApp, type InstalledApp, nest11, nest12 } from './apps.js';
import { run, start } from './commands.js';
import { hasOtherNode, hasRegistry, otherMajor, otherNode, thisMajor } from './machine.js';
import { gitUrl, pack } from './sources.js';
import { errorsIn, strict } from './type-errors.js';

const SLOW = 900_000;
const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const entryPoints = ['nestjs-solid-queue', 'nestjs-solid-queue/testing', 'nestjs-solid-queue/dashboard'];

/** Declares tests that are skipped, and reported as those of `needs` are, unless the machine has the thing. */
const describeWith = (thing: string, present: boolean) => (title: string, body: () => void) =>
  present ? describe(title, body) : describe.skip(`${title} [needs ${thing}]`, body);
const [online, canGetOtherNode] = [hasRegistry(), hasOtherNode()];
const describeWithRegistry = describeWith('registry', online);
const describeWithOtherNode = describeWith('micromamba', canGetOtherNode);

// Made side by side. Each test awaits what it uses, so a failure fails only those that it concerns.
let tarball: Promise<string>;
let secondNode: Promise<string>;
const apps = new Map<AppKind, Promise<InstalledApp>>();

beforeAll(async () => {
  tarball = pack();
  if (online) {
    apps.set(
      nest11,
      tarball.then((source) => installApp(nest11, source)),
    );
    apps.set(
      nest12,
      gitUrl().then((source) => installApp(nest12, source)),
    );
    if (canGetOtherNode) secondNode = otherNode();
  }
  await Promise.allSettled([tarball, secondNode, ...apps.values()]);
}, SLOW);

describe('the tarball', () => {
  const tool = (name: string, ...args: string[]) => run([resolve('node_modules/.bin', name), ...args], { cwd: '.' });

  test('is clean by publint', async () => {
    expect((await tool('publint', 'run', await tarball, '--strict')).output).toContain('All good');
  });

  test(
    'is clean by arethetypeswrong',
    async () => {
      expect((await tool('attw', await tarball, '--no-definitely-typed')).output).toContain('No problems found');
    },
    SLOW,
  );

  test('holds only what users need', async () => {
    const { stdout } = await run(['tar', '-tzf', await tarball], { cwd: '.' });
    const files = stdout
      .trim()
      .replaceAll(/^package\//gm, '')
      .split('\n');
    const isCompiled = (file: string) => /^dist\/(esm|cjs)\/.*\.(js|d\.ts)$/.test(file);

    expect(files.filter((file) => !isCompiled(file)).sort()).toEqual([
      'CHANGELOG.md',
      'LICENSE',
      'README.md',
      'dist/cjs/package.json',
      'package.json',
    ]);
    expect(files.filter((file) => /\/ui\/|cjs\/cli\/|\.(spec|test)\./.test(file))).toEqual([]);
  });
});

describeWithRegistry('installed', () => {
  describe('from npm pack in a Nest 11 CommonJS app on TypeORM 0.3', () => describeApp(nest11));
  describe('from a git URL in a Nest 12 ESM app on TypeORM 1', () => describeApp(nest12));
});

function describeApp(kind: AppKind) {
  let cwd: string;
  let installOutput: string;

  beforeAll(async () => {
    ({ cwd, installOutput } = await apps.get(kind)!);
  });

  test("the README's command leaves no dependency missing or in conflict", async () => {
    expect(installOutput).not.toContain('ERESOLVE');
    expect(JSON.parse((await run(['npm', 'ls', '--all', '--json'], { cwd })).stdout).problems).toBeUndefined();
  });

  test('its declarations compile without skipLibCheck, and name only packages that users have', () => {
    const options = { ...strict, typeRoots: [join(cwd, 'node_modules/@types')] };
    const program = ts.createProgram([join(cwd, 'src/app.spec.ts')], options);
    const ours = program.getSourceFiles().filter(({ fileName }) => fileName.includes('/nestjs-solid-queue/dist/'));
    expect(ours.filter(({ fileName }) => fileName.endsWith('/index.d.ts'))).toHaveLength(entryPoints.length);
    expect(errorsIn(program, ours)).toEqual([]);

    const imported = ours.flatMap(({ text }) => ts.preProcessFile(text).importedFiles.map(({ fileName }) => fileName));
    const installed = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }).filter(
      (name) => !manifest.peerDependenciesMeta[name]?.optional,
    );
    expect(imported.filter((name) => !/^(\.|node:)/.test(name) && !installed.includes(name))).toEqual([]);
  });

  test('the core loads no optional dependency, Redis client, command line or dashboard', async () => {
    // V8 lists every script that it has compiled, whether it came by import or by require.
    const script = `
      import { Session } from 'node:inspector';
      await import('nestjs-solid-queue');
      const session = new Session();
      session.connect();
      session.on('Debugger.scriptParsed', ({ params }) => console.log(params.url));
      session.post('Debugger.enable');`;
    const loaded = (await run([process.execPath, '--input-type=module', '-e', script], { cwd })).stdout.split('\n');

    expect(loaded).toContainEqual(expect.stringMatching(/node_modules\/pg\//));
    const unwanted = /node_modules\/(mysql2|better-sqlite3|ioredis|commander)\/|dist\/esm\/(dashboard|cli|testing)\//;
    expect(loaded.filter((url) => unwanted.test(url))).toEqual([]);
  });

  async function passesItsJest(node: string, database: DatabaseKind) {
    const env = {
      DATABASE_OPTIONS: JSON.stringify((await createDatabase(database)).options),
      REDIS_URL: await sharedRedisUrl(),
    };
    const jest = ['node_modules/jest/bin/jest.js', '--json', '--cacheDirectory', join(cwd, '.cache')];
    const { stdout } = await run([node, ...kind.jestFlags, ...jest], { cwd, env });
    expect(JSON.parse(stdout.slice(stdout.indexOf('{"')))).toMatchObject({ success: true, numPassedTests: 6 });
  }

  function describeOnNode(major: number, findNode: () => string | Promise<string>) {
    let node: string;
    beforeAll(async () => {
      node = await findNode();
      expect((await run([node, '--version'], { cwd })).stdout).toMatch(`v${major}.`);
    }, SLOW);

    test('import and require give the same classes', async () => {
      const script = `
        import { createRequire } from 'node:module';
        for (const name of ${JSON.stringify(entryPoints)}) {
          const [imported, required] = [await import(name), createRequire(process.cwd() + '/')(name)];
          const names = Object.keys(imported);
          console.log(names.length > 0 && names.every((key) => imported[key] === required[key]));
        }`;
      expect((await run([node, '--input-type=module', '-e', script], { cwd })).stdout).toBe('true\ntrue\ntrue\n');
    });

    needs('postgres', 'redis').test('its Jest passes', () => passesItsJest(node, 'postgres'), SLOW);

    needs('postgres').test(
      'it runs a job, /health, the dashboard and the command line',
      async () => {
        const env = { DATABASE_URL: (await createDatabase()).url };
        const cli = [node, 'node_modules/.bin/solid-queue'];
        const web = start([node, 'dist/main.js'], { cwd, env: { ...env, SOLID_QUEUE_WORKERS: 'false' } });
        const [, url] = await web.printed(/Listening at (\S+)/);
        const worker = start([...cli, 'work', '--module', 'dist/app.module.js'], { cwd, env });
        const request = (path: string, init?: RequestInit) => fetch(`${url}/${path}`, init);
        const json = async (path: string, init?: RequestInit): Promise<any> => (await request(path, init)).json();

        const welcomed = json('welcome?to=ada', { method: 'POST' });
        await Promise.all([worker.printed(/Welcomed ada/), welcomed]);
        expect(await welcomed).toEqual({ sentTo: 'ada' });

        expect((await json('health')).details.queue).toMatchObject({
          status: 'up',
          wakeUp: { adapter: 'postgresql_notify' },
        });
        await json('unhandled', { method: 'POST' });
        await until(async () => (await json('health')).details.queue.message?.includes('unhandled'));
        expect((await json('health')).details.queue.status).toBe(kind.lateStatus);
        expect((await request('health')).status).toBe(200);

        const headers = { authorization: `Basic ${btoa('admin:secret')}` };
        expect((await request('jobs')).status).toBe(401);
        expect(await (await request('jobs', { headers })).text()).toContain('<script');
        expect((await json('jobs?view=overview', { headers })).counts).toMatchObject({
          completed: { count: 1 },
          ready: { count: 1 },
        });

        const { queues } = JSON.parse((await run([...cli, 'stats', '--json'], { cwd, env })).stdout);
        expect(queues).toMatchObject([{ name: 'mail', counts: { completed: 1 } }, { name: 'unhandled' }]);

        await Promise.all([web.kill('SIGTERM'), worker.kill('SIGTERM')]);
        expect(web.output + worker.output).not.toMatch(/ERROR/);
      },
      SLOW,
    );
  }

  describe(`on Node ${thisMajor}`, () => describeOnNode(thisMajor, () => process.execPath));
  describeWithOtherNode(`on Node ${otherMajor}`, () => describeOnNode(otherMajor, () => secondNode));

  // The rest of the suite has these databases on TypeORM 1.
  if (kind !== nest11) return;
  needs('mysql', 'redis').test('its Jest passes on MySQL', () => passesItsJest(process.execPath, 'mysql'), SLOW);
  needs('sqlite', 'redis').test(
    'its Jest passes on SQLite',
    async () => {
      // Linked, since installing it can take minutes of compiling.
      symlinkSync(resolve('node_modules/better-sqlite3'), join(cwd, 'node_modules/better-sqlite3'));
      await passesItsJest(process.execPath, 'sqlite');
    },
    SLOW,
  );
}
