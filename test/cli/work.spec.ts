import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { bootApp } from '../support/app.js';
import { transpiled } from '../support/children.js';
import { createDatabase, needs, tempDirectory, until } from '../support/index.js';
import { cli, startCli } from './support.js';

const fixture = () => transpiled('test/cli/fixtures/app.module.ts');

async function startWork(args: string[] = [], env = {}) {
  const database = await createDatabase();
  const { solidQueue } = await bootApp({ database });
  const work = await startCli(['work', '--module', await fixture(), ...args], {
    env: { DATA_SOURCE: JSON.stringify(database.options), ...env },
  });
  const processes = async (count: number) => {
    await until(async () => (await solidQueue.stats()).processes.length === count, { timeout: 45_000 });
    return (await solidQueue.stats()).processes;
  };
  return { work, solidQueue, processes, mail: solidQueue.queue('mail') };
}

needs('postgres').describe('solid-queue work', () => {
  test('runs jobs in its own process, and lets one finish on SIGTERM', async () => {
    const { work, mail, solidQueue } = await startWork([], { SOLID_QUEUE_AUTO_START: 'false' });
    const { id } = await mail.add('slow', { ms: 300 });
    await work.printed(/started slow/);
    expect(await work.kill('SIGTERM')).toEqual({ code: 0, signal: null });
    expect(await solidQueue.getJob(id)).toMatchObject({ state: 'completed', result: work.process.pid });
    expect(work.stdout).toContain('on SIGTERM');
  });

  test('replaces a killed child, recovers its job at once, and forwards signals', async () => {
    const { work, mail, solidQueue, processes } = await startWork(['--processes', '2']);
    await processes(2);
    const { id } = await mail.add('long', { ms: 600_000 });
    const [, victim] = await work.printed(/started long in (\d+)/);
    process.kill(Number(victim), 'SIGKILL');
    await work.printed(new RegExp(`started long in (?!${victim}\\b)\\d+`));
    const pids = (await processes(2)).map(({ pid }) => pid);
    expect(pids).not.toContain(Number(victim));
    expect(await solidQueue.getJob(id)).toMatchObject({ state: 'running', attempt: 1 });

    await mail.pause();
    const [, second] = await work.printed(new RegExp(`started long in (?!${victim}\\b)(\\d+)`));
    process.kill(Number(second), 'SIGKILL');
    await until(async () => (await solidQueue.getJob(id))!.state === 'ready');
    expect(await work.kill('SIGINT')).toEqual({ code: 0, signal: null });
    expect(work.stdout).toContain(`closed ${pids.find((pid) => pid !== Number(second))} on SIGINT`);
  });

  test('backs off while a job keeps crashing its only child', async () => {
    const { work, mail } = await startWork(['--processes', '1']);
    await mail.add('crash', {});
    await work.printed(/exit code 3\), and is replaced in 0 ms[^]*exit code 3\), and is replaced in 250 ms/);
    expect(await work.kill('SIGTERM')).toMatchObject({ signal: null });
  });

  test("follows queue.yml's processes, whose children end when the supervisor is killed", async () => {
    const file = join(tempDirectory(), 'queue.yml');
    writeFileSync(file, 'workers:\n  - queues: reports\n  - queues: mail\n    processes: 2\n');
    const { work, processes } = await startWork([], { SOLID_QUEUE_CONFIG: file });
    const children = await processes(2);
    expect(children.map(({ handles }) => handles.map(({ queue }) => queue).join()).sort()).toEqual([
      'mail',
      'reports,mail',
    ]);
    // The children hold its output open, so this waits for them too.
    await work.kill('SIGKILL');
    for (const { pid } of children) expect(work.stdout).toContain(`closed ${pid}`);
    await processes(0);
  });

  test('fails where a child cannot boot', async () => {
    const { work } = await startWork(['--processes', '1', '--export', 'EmptyModule']);
    expect(await work.exited).toEqual({ code: 1, signal: null });
    expect(work.stderr).toMatch(/does not import SolidQueueModule[^]*could not boot/);
  });

  test('fails where workers are turned off', async () => {
    const { work } = await startWork([], { SOLID_QUEUE_WORKERS: 'false' });
    expect(await work.exited).toEqual({ code: 1, signal: null });
    expect(work.stderr).toContain('Workers are turned off');
  });
});

test.each([
  [['--module', 'missing.js'], 'There is no file'],
  [['--module', 'app.js', '--processes', '0'], 'from 1 to 1000'],
  [['--module', 'app.js', '--schema', 'other'], 'no effect'],
])('work refuses %j', async (args, message) => {
  expect(await cli(['work', ...args])).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});
