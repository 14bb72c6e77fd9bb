import { type ChildProcess, fork } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { log } from '../support/log.js';
import { type Message, STOP_SIGNALS } from './supervision.js';

const FIRST_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 30_000;
/** A child that lived this long was not in a crash loop. */
const STABLE_AFTER_MS = 30_000;

interface Child {
  process: ChildProcess;
  booted: boolean;
}

/** Keeps a child running for each of the given command lines, until it is told to stop. */
export class Supervisor {
  private readonly children = new Set<Child>();
  /** The pids of dead children whose jobs have not been put back yet. */
  private readonly dead = new Set<number>();
  private readonly stopping = new AbortController();
  private stopsWithinMs = 5000;
  private failure?: string;

  constructor(private readonly commandLines: readonly string[][]) {}

  /** Resolves once every child has ended. Rejects if one never booted, or did not stop cleanly. */
  async run(): Promise<void> {
    for (const signal of STOP_SIGNALS) process.on(signal, () => this.stop(signal));
    await Promise.all(this.commandLines.map((args) => this.keepRunning(args)));
    if (this.failure) throw new Error(this.failure);
  }

  private async keepRunning(args: string[]): Promise<void> {
    const { signal } = this.stopping;
    let everBooted = false;
    let backoffMs = 0;
    while (!signal.aborted) {
      const startedAt = performance.now();
      const child = this.fork(args);
      const ending = await this.ending(child);
      const { pid } = child.process;
      everBooted ||= child.booted;
      if (signal.aborted) {
        if (child.booted && child.process.exitCode !== 0)
          this.failure ??= `Process ${pid} did not stop cleanly (${ending}).`;
      } else if (!everBooted) {
        // A deploy should see a broken app fail, not a supervisor that stays up.
        this.failure = `A worker process could not boot (${ending}).`;
        this.stop('SIGTERM');
      } else {
        if (performance.now() - startedAt > STABLE_AFTER_MS) backoffMs = 0;
        log.warn('supervisor.child_ended', `Process ${pid} ended (${ending}), and is replaced in ${backoffMs} ms.`);
        if (child.booted) this.dead.add(pid!);
        for (const sibling of this.children) this.askForRecovery(sibling);
        await sleep(backoffMs, undefined, { signal }).catch(() => undefined);
        backoffMs = Math.min(2 * backoffMs || FIRST_BACKOFF_MS, MAX_BACKOFF_MS);
      }
    }
  }

  private fork(args: string[]): Child {
    const child = { process: fork(process.argv[1]!, args), booted: false };
    const { pid } = child.process;
    this.children.add(child);
    // Recovery by a pid that is in use again would hit the living, so that one is left to aliveThreshold.
    this.dead.delete(pid!);
    child.process.on('message', (message: Message | null) => {
      if (message?.solidQueue === 'recovered') this.dead.delete(message.pid);
      if (message?.solidQueue !== 'booted') return;
      child.booted = true;
      this.stopsWithinMs = message.stopsWithinMs;
      log.info('supervisor.child_started', `Process ${pid} has booted.`);
      this.askForRecovery(child);
    });
    return child;
  }

  private async ending(child: Child): Promise<string> {
    const ending = await new Promise<string>((resolve) => {
      child.process.once('close', (code, signal) => resolve(signal ?? `exit code ${code}`));
      child.process.on('error', (error) => child.process.pid === undefined && resolve(error.message));
    });
    this.children.delete(child);
    return ending;
  }

  /** Every child is asked, since any one of them may be busy, or about to die. */
  private askForRecovery({ process, booted }: Child): void {
    if (booted) for (const pid of this.dead) process.send({ solidQueue: 'recover', pid } satisfies Message);
  }

  private stop(signal: NodeJS.Signals): void {
    if (this.stopping.signal.aborted) return;
    this.stopping.abort();
    log.info('supervisor.stopping', `Sending ${signal} to every child.`);
    const signalAll = (name: NodeJS.Signals): void => this.children.forEach((child) => child.process.kill(name));
    signalAll(signal);
    setTimeout(signalAll, this.stopsWithinMs, 'SIGKILL').unref();
  }
}
