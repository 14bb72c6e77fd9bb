import { fork, type ChildProcess } from 'node:child_process';
import type { Workload } from './workload.js';

export interface Request {
  id: number;
  method: keyof Workload;
  args: unknown[];
}

export interface Reply {
  id: number;
  value?: unknown;
  error?: string;
}

/** A `Workload` in a process of its own. */
export class Child {
  private readonly process: ChildProcess;
  private readonly exited: Promise<void>;
  private readonly pending = new Map<number, (reply: Reply) => void>();
  private lastId = 0;

  constructor(driver: string, execArgv: string[] = []) {
    const { NODE_COMPILE_CACHE, BENCH_ROOT } = process.env;
    this.process = fork(new URL('child-main.js', import.meta.url), [driver], {
      execArgv,
      serialization: 'advanced',
      // The caller's own queue settings, such as a Redis URL, must not change what is measured.
      env: { NODE_ENV: 'production', NODE_COMPILE_CACHE, BENCH_ROOT },
    });
    this.process.on('message', (reply: Reply) => this.pending.get(reply.id)?.(reply));
    this.exited = new Promise((resolve) => {
      this.process.on('exit', (code, signal) => {
        for (const [id, settle] of this.pending) settle({ id, error: `The process ended (${signal ?? code}).` });
        resolve();
      });
    });
  }

  get alive(): boolean {
    return this.process.connected;
  }

  call<Method extends keyof Workload>(
    method: Method,
    ...args: Parameters<Workload[Method]>
  ): Promise<Awaited<ReturnType<Workload[Method]>>> {
    const id = ++this.lastId;
    return new Promise((resolve, reject) => {
      this.pending.set(id, ({ value, error }) => {
        this.pending.delete(id);
        if (error === undefined) resolve(value as Awaited<ReturnType<Workload[Method]>>);
        else reject(new Error(`${method}: ${error}`));
      });
      this.process.send({ id, method, args } satisfies Request, (error) => error && reject(error));
    });
  }

  /** Lets it exit by itself, which is when Node writes a CPU profile. */
  end(): Promise<void> {
    if (this.alive) this.process.disconnect();
    return this.exited;
  }

  kill(): Promise<void> {
    this.process.kill('SIGKILL');
    return this.exited;
  }
}
