import type { Database } from '../storage/database.js';
import { type OpenTransaction, readOpenTransactions } from '../storage/diagnostic-store.js';
import { readLateQueues } from '../storage/queue-store.js';
import { SCHEMA_VERSION } from '../storage/schema.js';
import type { Reader } from '../storage/session.js';
import { groupBy, listed } from '../support/collections.js';
import { describeError } from '../support/log.js';
import type { WakeUpCapability } from '../wake-up/wake-up-adapter.js';
import type { WakeUpSelector } from '../wake-up/wake-up-selector.js';
import type { Insights } from './insights.js';
import { type ProcessStats, readProcessStats } from './stats.js';

export interface Finding {
  status: 'PASS' | 'WARN' | 'FAIL';
  message: string;
  cure?: string;
  capability?: WakeUpCapability;
}

export type Check = { name: string } & Finding;

/** In milliseconds. */
export interface Thresholds {
  maxLatency: number;
  maxTransactionAge: number;
}

/** Marks a transaction as old where its age is hidden. */
const MAX_TRANSACTIONS_BEHIND = 50_000;

const pass = (message: string): Finding => ({ status: 'PASS', message });
const warn = (message: string, cure: string): Finding => ({ status: 'WARN', message, cure });
const nameOf = ({ hostname, pid }: ProcessStats): string => `${hostname}:${pid}`;

export function formatAge(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 120_000) return `${Math.round(ms / 1000)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${Math.round(ms / 3_600_000)} h`;
}

function describeTransaction({ pid, application, ageMs, behind }: OpenTransaction): string {
  const age = ageMs === null ? `${behind} transactions old` : `open for ${formatAge(ageMs)}`;
  return `pid ${pid} (${application || 'no application name'}, ${age})`;
}

/** Looks for what keeps an open queue's jobs from running promptly. No check takes longer as jobs pile up. */
export class Diagnostics {
  private readonly reader: Reader;

  constructor(
    private readonly database: Database,
    private readonly wakeUp: WakeUpSelector,
    private readonly insights: Insights,
    private readonly thresholds: Thresholds,
  ) {
    this.reader = database.reader('call');
  }

  async run(): Promise<Check[]> {
    const checks = {
      schema: () => this.schema(),
      'wake-up': () => this.capability(),
      transports: () => this.transports(),
      processes: () => this.processes(),
      unhandled: () => this.unhandled(),
      backlog: () => this.backlog(),
      transactions: () => this.transactions(),
    };
    const results: Check[] = [];
    // One at a time, so that none sees another's transaction.
    for (const [name, check] of Object.entries(checks)) {
      const finding = await check().catch((error: unknown): Finding => ({
        status: 'FAIL',
        message: describeError(error),
        cure: "Check that the database is up, and that this role may read the queue's tables.",
      }));
      results.push({ name, ...finding });
    }
    return results;
  }

  private async schema(): Promise<Finding> {
    if (!(await this.database.session('call', (session) => session.dialect.isReadOnly(session))))
      return pass(`The tables suit schema version ${SCHEMA_VERSION}.`);
    return { status: 'FAIL', message: 'The database is read-only.', cure: 'Connect to the primary, not to a replica.' };
  }

  private async capability(): Promise<Finding> {
    const capability = await this.wakeUp.capability();
    const { adapter, crossesProcesses, measuredFloorMs, reason } = capability;
    const message = `${adapter}${measuredFloorMs === null ? '' : ` (${measuredFloorMs} ms)`}. ${reason}`;
    const cure =
      'Jobs from other processes wait for a poll. To wake workers at once, set SOLID_QUEUE_REDIS_URL' +
      (this.database.current?.dialect.notifications ? ', or SOLID_QUEUE_LISTEN_URL to a direct connection.' : '.');
    return { ...(crossesProcesses ? pass(message) : warn(message, cure)), capability };
  }

  private async transports(): Promise<Finding> {
    const workers = (await readProcessStats(this.reader)).filter(
      ({ alive, wakeUp, workerCount }) => alive && wakeUp && workerCount > 0,
    );
    if (workers.length === 0) return pass('No live worker has chosen a transport.');
    if (workers.every(({ listening }) => listening === null))
      return pass(`Every worker polls: ${listed(workers.map(nameOf))}.`);
    const groups = [...groupBy(workers, ({ listening }) => listening ?? 'no transport')];
    const own = this.wakeUp.transport() ?? 'no transport';
    const found = groups.map(([transport, group]) => `${transport} (${listed(group.map(nameOf))})`).join(' and ');
    if (workers.every(({ listening }) => listening === own)) return pass(`Every worker listens on ${found}.`);
    return warn(
      `Workers listen on ${found}, and a process with this command's settings signals on ${own}.`,
      'Give every process, and this command, the same wakeUpAdapter, redisUrl and listenUrl.',
    );
  }

  private async processes(): Promise<Finding> {
    const processes = await readProcessStats(this.reader);
    const dead = processes.filter(({ alive }) => !alive);
    if (dead.length > 0) {
      return warn(
        `Silent for longer than aliveThreshold: ${listed(dead.map((process) => `${nameOf(process)} (since ${process.heartbeatAt.toISOString()})`))}.`,
        'Any live worker takes their jobs back, so start one. Then look for a crash, a kill or a blocked event loop.',
      );
    }
    if (processes.length > 0) return pass(`${processes.length} alive: ${listed(processes.map(nameOf))}.`);
    return warn('No process is running workers.', 'Start the app, or `solid-queue work`.');
  }

  private async unhandled(): Promise<Finding> {
    const groups = await this.insights.unhandled();
    if (groups.length === 0) return pass('Every job that is due has a live handler.');
    return warn(
      `No live process handles ${listed(groups.map(({ queue, name, count, capped }) => `"${name}" on ${queue} (${count}${capped ? '+' : ''})`))}.`,
      'Start a process with a @Processor for them and a worker that covers the queue, or remove the jobs.',
    );
  }

  private async backlog(): Promise<Finding> {
    const { maxLatency } = this.thresholds;
    const late = await readLateQueues(this.reader, maxLatency);
    if (late.length === 0) return pass(`No queue's next job has waited for more than ${formatAge(maxLatency)}.`);
    return warn(
      `Jobs are waiting in ${listed(late.map(({ queue, latency, paused }) => `${queue} (${formatAge(latency)}${paused ? ', paused' : ''})`))}.`,
      late.every(({ paused }) => paused)
        ? 'Run `solid-queue resume` when they should go on.'
        : 'Raise the concurrency or the number of processes, or look for handlers that hang.',
    );
  }

  private async transactions(): Promise<Finding> {
    let open: OpenTransaction[] | undefined;
    try {
      open = await readOpenTransactions(this.database);
    } catch (error) {
      return warn(
        `Open transactions cannot be listed: ${describeError(error)}`,
        'Run the doctor as a role that may list them.',
      );
    }
    if (!open) return pass('This database has no sessions to list.');
    const old = open.filter(({ ageMs, behind }) =>
      ageMs === null ? behind! > MAX_TRANSACTIONS_BEHIND : ageMs > this.thresholds.maxTransactionAge,
    );
    if (old.length === 0) return pass(open[0] ? `The oldest is ${describeTransaction(open[0])}.` : 'None is open.');
    return warn(
      `Holding back vacuum, which slows claims: ${listed(old.map(describeTransaction))}.`,
      'Have its owner commit, or end the session: pg_terminate_backend(pid) on PostgreSQL, KILL on MySQL.',
    );
  }
}
