import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { openSync, closeSync } from 'node:fs';
import { join } from 'node:path';
import { TcpProxy } from '../support/servers/index.js';
import { neverOutliveThisProcess } from '../support/servers/lifetime.js';
import { sleep } from '../support/until.js';
import type { Stage } from './stage.js';

let processesStarted = 0;

/** A worker or a producer, which is started again whenever it ends, and reaches the servers through its own proxies. */
export class Member {
  /** Its current process's number in the ledger. */
  number = 0;
  ready = false;
  /** Whether a fault has it. */
  busy = false;
  /** The processes that ended after their boot without being told to. */
  readonly crashed: number[] = [];
  proxies: TcpProxy[] = [];
  private process!: ChildProcess;
  private endExpected = false;
  private retired = false;
  private supervising?: Promise<void>;

  /** A `veteran` is never ended, so that its memory can be followed through the whole run. */
  constructor(
    private readonly stage: Stage,
    readonly role: 'worker' | 'producer',
    readonly veteran = false,
  ) {}

  async start(): Promise<void> {
    const { redis, database } = this.stage;
    this.proxies = await Promise.all([redis, ...(database ? [database] : [])].map(({ url }) => TcpProxy.start(url)));
    this.supervising = this.supervise();
  }

  signal(signal: NodeJS.Signals): void {
    this.process.kill(signal);
  }

  async end(signal: 'SIGKILL' | 'SIGTERM'): Promise<void> {
    const { process } = this;
    if (process.exitCode !== null || process.signalCode !== null) return;
    this.endExpected = true;
    this.ready = false;
    process.kill(signal);
    await once(process, 'exit');
  }

  /** Has a producer add one round of jobs, and gives how many it acknowledged. */
  produce(size: number): Promise<number> {
    const { process } = this;
    return new Promise((resolve) => {
      const done = (answer: any) => {
        process.off('message', done).off('exit', done);
        resolve(answer?.stored ?? 0);
      };
      process.on('message', done).on('exit', done);
      process.send(size, (error) => error && done(undefined));
    });
  }

  async retire(): Promise<void> {
    this.retired = true;
    await this.end('SIGKILL');
    await this.supervising;
    await Promise.all(this.proxies.splice(0).map((proxy) => proxy.dispose()));
  }

  private async supervise(): Promise<void> {
    const { ledger } = this.stage;
    while (!this.retired) {
      const number = (this.number = ++processesStarted);
      const orders = {
        number,
        ledger,
        redisUrl: this.proxies[0]!.url,
        database: this.stage.optionsFor(this.proxies[1]?.url),
      };
      const log = openSync(join(ledger, `${number}.log`), 'a');
      this.process = fork(new URL(`./${this.role}.js`, import.meta.url), [JSON.stringify(orders)], {
        execArgv: this.veteran ? ['--expose-gc'] : [],
        env: { NO_COLOR: '1' },
        stdio: ['ignore', log, log, 'ipc'],
      });
      closeSync(log);
      neverOutliveThisProcess(this.process, 'SIGKILL');
      this.endExpected = false;
      this.process.once('message', () => (this.ready = !this.endExpected));
      await once(this.process, 'exit');
      // A boot rightly fails while the database is down.
      if (this.ready) this.crashed.push(number);
      this.ready = false;
      await sleep(50);
    }
  }
}
