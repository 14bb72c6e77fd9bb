import { randomBytes } from 'node:crypto';
import type { DataSource, QueryRunner } from 'typeorm';
import type { CheckedJobOptions } from '../../lib/jobs/job-options.js';
import { encodePolicy, toPolicy } from '../../lib/jobs/job-policy.js';
import { Database } from '../../lib/storage/database.js';
import type { ClaimSource } from '../../lib/storage/dialect.js';
import { storeJobs } from '../../lib/storage/enqueue-store.js';
import { readJobs } from '../../lib/storage/job-store.js';
import { MoveStore } from '../../lib/storage/move-store.js';
import type { Move, Outcome } from '../../lib/storage/move.js';
import { Effects } from '../../lib/storage/placement.js';
import { registerProcess } from '../../lib/storage/process-store.js';
import { countJobs, noCounts } from '../../lib/storage/queue-store.js';
import type { ClaimedJob, NewJob } from '../../lib/storage/stored-job.js';

export function job(fields: Partial<NewJob> = {}, options: object = {}): NewJob {
  const { queue = 'mail', name = 'send' } = fields;
  const policy = toPolicy(queue, name, options as CheckedJobOptions);
  const defaults = { priority: 0, data: '{}', delay: 0, runAt: null };
  return { ...defaults, queue, name, policy, policyText: encodePolicy(policy), ...fields };
}

/** The storage layer as one process uses it, with no Nest, workers or timers. Child processes use it too. */
export class Store {
  readonly processId = randomBytes(8).toString('hex');
  readonly database: Database;
  readonly moves: MoveStore;
  private tokens = 0;

  constructor(
    readonly dataSource: DataSource,
    migrate = true,
  ) {
    this.database = new Database(async () => dataSource, { schema: 'solid_queue', migrate });
    this.moves = new MoveStore(this.database, true);
  }

  get reader() {
    return this.database.reader('call');
  }

  async register() {
    const identity = { id: this.processId, hostname: 'test', pid: process.pid, declares: null, handles: [] };
    await registerProcess(this.database, identity, { aliveThreshold: 600_000, listening: null, status: {} });
    return this;
  }

  async add(...jobs: NewJob[]) {
    const stored = await this.database.session('call', (session) => storeJobs(session, jobs, new Effects()));
    return stored.map(({ id }) => id);
  }

  async addWithin(runner: QueryRunner, ...jobs: NewJob[]) {
    const stored = await this.database.join(runner, (session) => storeJobs(session, jobs, new Effects()));
    return stored.map(({ id }) => id);
  }

  request(limit: number, sources: Partial<ClaimSource>[] = [{}], maxBytes = 1e9) {
    const defaults = { queue: 'mail', names: null, after: null };
    return {
      limit,
      maxBytes,
      sources: sources.map((source) => ({ ...defaults, token: `${this.processId}.${++this.tokens}`, ...source })),
    };
  }

  claimAll(...requests: ReturnType<Store['request']>[]) {
    return this.database.session('worker', (session) => session.dialect.claim(session, this.processId, requests));
  }

  async claim(...request: Parameters<Store['request']>) {
    return (await this.claimAll(this.request(...request)))[0]!;
  }

  async claimIds(...request: Parameters<Store['request']>) {
    return (await this.claim(...request)).jobs.map(({ id }) => id);
  }

  /** Returns why each refused move was refused. */
  async settle(jobs: ClaimedJob[], outcome: Outcome = { type: 'completed', result: null }) {
    const moves = jobs.map((job): Move => ({ job, from: 'running', token: job.token, outcome }));
    return [...(await this.moves.move('worker', moves)).refused.values()];
  }

  async read(id: number) {
    return (await readJobs(this.reader, [id]))[0];
  }

  async counts(queue = 'mail') {
    return (await countJobs(this.reader, { queue })).get(queue) ?? noCounts();
  }
}
