import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { chownSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { createServer } from 'node:net';
import { promisify } from 'node:util';
import { until } from '../until.js';
import { makeTempDirectory, neverOutliveThisProcess } from './lifetime.js';

export const run = promisify(execFile);

/** PostgreSQL and PgBouncer refuse to run as root, so root runs them as `nobody`. */
export const unprivileged: { uid?: number; gid?: number } = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {};

export function handOver(path: string): string {
  if (unprivileged.uid) chownSync(path, unprivileged.uid, unprivileged.gid!);
  return path;
}

export function serverDirectory(name: string): string {
  return handOver(makeTempDirectory(name));
}

/** Below the range that the kernel gives to clients, so that none takes a port while its server is down. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(11_000, 32_000);
    const probe = createServer().listen(port, '127.0.0.1');
    try {
      await once(probe, 'listening');
      await once(probe.close(), 'close');
      return port;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    }
  }
}

export interface ServerOptions {
  password?: string;
  /** Accept only TLS, with a self-signed certificate for 127.0.0.1 and localhost, given as `server.ca`. */
  tls?: boolean;
  /** Flush commits to disk, as production does. Off by default, for speed. */
  fsync?: boolean;
  /** More settings, under the server's own names. */
  settings?: Record<string, string | number>;
}

type StopMode = 'fast' | 'immediate';

interface Recipe {
  command: string;
  args: string[];
  directory: string;
  url: string;
  ca?: string;
  user?: typeof unprivileged;
  /** What the server prints once it takes connections. */
  ready: RegExp;
  signals?: Record<StopMode, NodeJS.Signals>;
}

/** A server process on loopback that keeps its port and its data across restarts. */
export class Server {
  readonly url: string;
  readonly port: number;
  readonly directory: string;
  readonly ca?: string;
  /** The end of what it has printed since it last started. */
  output = '';
  private readonly signals: Record<StopMode, NodeJS.Signals>;
  private process?: ChildProcess;

  constructor(private readonly recipe: Recipe) {
    this.url = recipe.url;
    this.port = Number(new URL(recipe.url).port);
    this.directory = recipe.directory;
    this.ca = recipe.ca;
    this.signals = recipe.signals ?? { fast: 'SIGTERM', immediate: 'SIGKILL' };
  }

  get pid(): number | undefined {
    return this.process?.pid;
  }

  async start(): Promise<this> {
    if (this.process) return this;
    const { command, args, user, ready } = this.recipe;
    const child = spawn(command, args, { ...user, cwd: this.directory, stdio: ['ignore', 'pipe', 'pipe'] });
    neverOutliveThisProcess(child, this.signals.immediate);
    this.process = child;
    this.output = '';
    child.once('close', () => (this.process = undefined));
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (chunk) => (this.output = (this.output + chunk).slice(-100_000)));
    }

    await until(() => ready.test(this.output) || !this.process, { timeout: 120_000 });
    if (!this.process) throw new Error(`${command} did not start:\n${this.output}`);
    return this;
  }

  /** `'immediate'` is a crash: nothing is flushed, and the next start recovers. */
  async stop(mode: StopMode = 'fast'): Promise<void> {
    if (!this.process) return;
    const closed = once(this.process, 'close');
    this.process.kill(this.signals[mode]);
    this.process.kill('SIGCONT');
    await closed;
  }

  async restart(mode?: StopMode): Promise<void> {
    await this.stop(mode);
    await this.start();
  }

  async dispose(): Promise<void> {
    await this.stop('immediate');
    await rm(this.directory, { recursive: true, force: true });
  }
}

export function loopbackUrl(
  scheme: string,
  user: string,
  password: string | undefined,
  port: number,
  path = '',
): string {
  const credentials = password ? `${user}:${encodeURIComponent(password)}` : user;
  return `${scheme}://${credentials && `${credentials}@`}127.0.0.1:${port}${path}`;
}
