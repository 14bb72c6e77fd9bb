import { execFileSync } from 'node:child_process';
import type { JobState, SolidQueue } from 'nestjs-solid-queue';
import { bootApp, type BootOptions } from '../support/app.js';
import { onCleanup, startChild, until, type Child, type ChildOptions, type TestDatabase } from '../support/index.js';
import { Actor, type Note, type Role } from './fixtures/actor.js';
import type { Boot } from './fixtures/worker.js';

const POLLING = { pollingInterval: 50, adaptivePolling: false };
/** A process that is taken for dead after a second. */
export const BRISK = { ...POLLING, heartbeatInterval: 100, aliveThreshold: 1000 };
/** A process that notices the dead as soon, but that no loaded machine makes look dead itself. */
export const STEADY = { ...BRISK, aliveThreshold: 60_000 };

export const tableOf = ({ kind }: TestDatabase, name: string) => `solid_queue${kind === 'postgres' ? '.' : '_'}${name}`;

function reading(notes: Note[]) {
  const of = (type: Note['type'], id?: string) =>
    notes.filter((note) => note.type === type && note.id === (id ?? note.id));
  return {
    notes: of,
    /** Waits for the first such note on each job. */
    noted: (type: Note['type'], ...ids: string[]) => Promise.all(ids.map((id) => until(() => of(type, id)[0]))),
  };
}

/** An app that only enqueues and looks. */
export async function bootClient(database: TestDatabase, options?: BootOptions['options']) {
  const app = await bootApp({ database, options: { workers: false, ...options } });
  return { ...app, ...helpers(app.solidQueue) };
}

function helpers(solidQueue: SolidQueue) {
  const queue = solidQueue.queue('work');
  const job = async (id: string) => (await solidQueue.getJob(id))!;
  return {
    queue,
    job,
    add: async (name: string, ...rest: [data?: unknown, options?: object]) => (await queue.add(name, ...rest)).id,
    /** Waits until each job is in `state`, and gives the jobs. */
    async reached(state: JobState, ...ids: string[]) {
      const jobs = [];
      for (const id of ids) jobs.push(await until(() => job(id).then((found) => found.state === state && found)));
      return jobs;
    },
  };
}

/** A worker in the test's own process. */
export async function bootWorker(
  database: TestDatabase,
  { options = STEADY, typeorm, ...role }: Role & BootOptions = {},
) {
  const notes: Note[] = [];
  const actor = new Actor(role, (note) => notes.push(note));
  const app = await bootApp({ database, options, typeorm, providers: [actor.processor()] });
  onCleanup(() => actor.release());
  return { ...app, ...helpers(app.solidQueue), ...reading(notes), release: () => actor.release() };
}

/** A worker process that has loaded its code, and has yet to boot. */
export async function loadChild(options?: ChildOptions): Promise<Child> {
  const child = await startChild('test/faults/fixtures/worker.ts', options);
  await child.message('loaded');
  return child;
}

/** A worker in a process of its own. */
export async function spawnWorker(database: TestDatabase, boot: Boot = {}, loaded?: Child) {
  const child = loaded ?? (await loadChild());
  child.send({ type: 'boot', database: database.options, boot: { options: BRISK, ...boot } });
  const { url } = await child.message('booted');
  return { child, url: url as string, ...reading(child.messages), release: () => child.send({ type: 'release' }) };
}

/** On SQLite, a process suspended while it writes would stop every other, so this waits until it is not writing. */
export async function suspend(child: Child, database: TestDatabase): Promise<void> {
  if (database.kind === 'sqlite') await database.query('BEGIN IMMEDIATE');
  child.signal('SIGSTOP');
  await until(() =>
    execFileSync('ps', ['-o', 'stat=', '-p', String(child.process.pid)], { encoding: 'utf8' }).includes('T'),
  );
  if (database.kind === 'sqlite') await database.query('COMMIT');
}
