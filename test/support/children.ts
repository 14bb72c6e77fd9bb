import { fork, type ChildProcess } from 'node:child_process';
import { join } from 'node:path';
import { onCleanup } from './cleanup.js';
import { neverOutliveThisProcess } from './servers/lifetime.js';
import { shared } from './shared.js';
import { until } from './until.js';

export interface ChildOptions {
  args?: string[];
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  execArgv?: string[];
}

export class Child {
  /** Everything that it has passed to `process.send`. */
  readonly messages: any[] = [];
  stdout = '';
  stderr = '';
  readonly exited: Promise<{ code: number | null; signal: NodeJS.Signals | null }>;
  running = true;

  constructor(readonly process: ChildProcess) {
    neverOutliveThisProcess(process, 'SIGKILL');
    process.on('message', (message) => this.messages.push(message));
    for (const name of ['stdout', 'stderr'] as const) {
      process[name]?.setEncoding('utf8').on('data', (text: string) => {
        this[name] += text;
        if (globalThis.process.env.TEST_LOGS) globalThis.process.stderr.write(text);
      });
    }
    this.exited = new Promise((resolve) =>
      process.once('close', (code, signal) => {
        this.running = false;
        resolve({ code, signal });
      }),
    );
  }

  get output(): string {
    return this.stdout + this.stderr;
  }

  send(message: object | string): void {
    this.process.send(message);
  }

  signal(signal: NodeJS.Signals): void {
    this.process.kill(signal);
  }

  /** Sends a signal, and waits for the end. */
  kill(signal: NodeJS.Signals = 'SIGKILL'): Child['exited'] {
    this.signal(signal);
    return this.exited;
  }

  /** The first message, past or future, that is this string, has this `type`, or passes this test. */
  message(wanted: string | ((message: any) => unknown), timeout?: number): Promise<any> {
    const matches = typeof wanted === 'string' ? (message: any) => (message?.type ?? message) === wanted : wanted;
    return this.waitFor(`send ${wanted}`, () => this.messages.find(matches), timeout);
  }

  printed(pattern: RegExp, timeout?: number): Promise<RegExpExecArray> {
    return this.waitFor(`print ${pattern}`, () => pattern.exec(this.output), timeout);
  }

  private async waitFor<T>(what: string, find: () => T | null | undefined, timeout = 45_000): Promise<T> {
    await until(() => find() || !this.running, { timeout }).catch(() => undefined);
    const found = find();
    if (found) return found;
    throw new Error(`The child ${this.running ? 'did not' : 'ended and did not'} ${what}. It printed:\n${this.output}`);
  }
}

/** Where a TypeScript file, named from the project's root, is as JavaScript for this run. */
export async function transpiled(file: string): Promise<string> {
  return join(await shared('build'), file.replace(/\.ts$/, '.js'));
}

/** Runs a TypeScript file, named from the project's root, in a process that is killed after the test. */
export async function startChild(file: string, { args, env, cwd, execArgv = [] }: ChildOptions = {}): Promise<Child> {
  const options = { env: { ...process.env, NO_COLOR: '1', ...env }, cwd, execArgv, silent: true };
  const child = new Child(fork(await transpiled(file), args, options));
  onCleanup(() => child.kill());
  return child;
}
