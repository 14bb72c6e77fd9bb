// Compares ways to wake a MySQL worker without Redis: `node launch.ts mysql-wake-up`.
// Every producer and worker is a Nest app of its own, with its own connections, and all share this process.
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { INestApplicationContext } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import mysql from 'mysql2/promise';
import { type Job, Processor, type Queue, SolidQueue, SolidQueueModule } from '../lib/index.js';
import { launchMysql } from '../test/support/servers/index.js';
import { type Candidate, candidates, type Member } from './mysql-wake-up-candidates.js';
import { format, now, percentile, range, scatter, sum } from './support/numbers.js';

const PRODUCERS = 2;
/** Long enough for polling to back off fully. */
const SETTLE_MS = 6500;
const IDLE_MS = 5000;
const ENQUEUE_MS = 500;

/** One database, with its producers and workers. */
class Installation {
  roundTrips = 0;
  readonly sockets = new Set<Socket>();
  private readonly queues: Queue[] = [];
  private readonly apps: INestApplicationContext[] = [];
  private onStart?: (at: number) => void;

  constructor(private readonly url: URL) {}

  async boot(candidate: Candidate, role: Member['role'], index: number): Promise<void> {
    const started = (): void => this.onStart?.(now());
    @Processor('bench')
    class Handler {
      process(job: Job<boolean>): void {
        if (job.data) started();
      }
    }
    const stream = (): Socket => this.openSocket();
    const options = await candidate({
      database: this.url.pathname,
      role,
      index,
      producers: PRODUCERS,
      connect: async () => (await mysql.createConnection({ uri: this.url.href, stream })).on('error', () => undefined),
    });
    const dataSource = { type: 'mysql', url: this.url.href, extra: { stream } } as const;
    const root = SolidQueueModule.forRoot({ ...options, dataSource, workers: role === 'worker' ? undefined : false });
    const app = await NestFactory.createApplicationContext(
      { module: class BenchModule {}, imports: [root], providers: [Handler] },
      { logger: ['fatal', 'error'], abortOnError: false },
    );
    this.apps.push(app);
    if (role === 'producer') this.queues.push(app.get(SolidQueue).queue('bench'));
  }

  /** From the commit of one job to its start. */
  async wait(sample: number): Promise<number> {
    const started = new Promise<number>((resolve) => (this.onStart = resolve));
    await this.queues[sample % PRODUCERS]!.add('job', true);
    const committed = now();
    return (await started) - committed;
  }

  async addsPerSecond(): Promise<number> {
    const began = now();
    let adds = 0;
    for (; now() - began < ENQUEUE_MS; adds++) await this.queues[0]!.add('job', false);
    return (adds / (now() - began)) * 1000;
  }

  async close(): Promise<void> {
    await Promise.all(this.apps.map((app) => app.close()));
    for (const socket of this.sockets) socket.destroy();
  }

  private openSocket(): Socket {
    const socket = connect({ host: this.url.hostname, port: Number(this.url.port), noDelay: true });
    this.sockets.add(socket.on('close', () => this.sockets.delete(socket)));
    const write = socket.write.bind(socket) as (...given: unknown[]) => boolean;
    socket.write = (...given: unknown[]) => (this.roundTrips++, write(...given));
    return socket;
  }
}

const server = await launchMysql({ fsync: true, settings: { 'max-connections': 1000 } });
const admin = await mysql.createConnection(server.url);
let databases = 0;

async function install(name: string, workers: number): Promise<Installation> {
  const database = `wake_up_${++databases}`;
  await admin.query(`CREATE DATABASE ${database}`);
  const installation = new Installation(new URL(database, server.url));
  for (const index of range(PRODUCERS)) await installation.boot(candidates[name]!, 'producer', index);
  for (const index of range(workers)) await installation.boot(candidates[name]!, 'worker', index);
  return installation;
}

interface Round {
  names: string[];
  workers: number;
  /** Installations of each candidate, which give more samples in the same time. */
  copies: number;
  samples: number;
  /** The mean gap between one installation's jobs, which leaves its workers idle again. */
  gapMs: number;
}

async function measure({ names, workers, copies, samples, gapMs }: Round): Promise<void> {
  const groups = await Promise.all(names.map((name) => Promise.all(range(copies).map(() => install(name, workers)))));
  const roundTrips = (): number[] => groups.map((group) => sum(group.map((each) => each.roundTrips)) / copies);
  await sleep(SETTLE_MS);
  const before = roundTrips();
  await sleep(IDLE_MS);
  const idle = roundTrips().map((total, index) => ((total - before[index]!) * 60_000) / IDLE_MS);
  const connections = groups.map(([first]) => first!.sockets.size);

  const waits = groups.map((): number[] => []);
  await Promise.all(
    groups.flat().map(async (installation, index) => {
      for (const sample of range(samples)) {
        await sleep(gapMs * (0.75 + scatter(index * samples + sample) / 2));
        waits[Math.floor(index / copies)]!.push(await installation.wait(sample));
      }
    }),
  );

  for (const [index, group] of groups.entries()) {
    const [p50, p99] = [50, 99].map((percent) => percentile(waits[index]!, percent));
    const figures = [workers, p50!, p99!, idle[index]!, connections[index]!, await group[0]!.addsPerSecond()];
    console.log(`| ${names[index]} | ${figures.map(format).join(' | ')} |`);
    await Promise.all(group.map((installation) => installation.close()));
  }
}

try {
  const [usual, tight, table, locks] = Object.keys(candidates) as [string, string, string, string];
  console.log(JSON.stringify((await admin.query('SELECT VERSION() AS server'))[0]));
  console.log('| wake-up | workers | p50 ms | p99 ms | idle round trips a minute | connections | adds a second |');
  console.log(`|${' --- |'.repeat(7)}`);
  await measure({ names: [usual, tight, table, locks], workers: 1, copies: 4, samples: 8, gapMs: 2000 });
  // Apart, so that the busy pair's polls do not slow the quiet pair.
  await measure({ names: [usual, locks], workers: 20, copies: 1, samples: 16, gapMs: 1500 });
  await measure({ names: [tight, table], workers: 20, copies: 1, samples: 32, gapMs: 150 });
} finally {
  await admin.end();
  await server.dispose();
}
