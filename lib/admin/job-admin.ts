import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { JOB_STATES, type JobFilter, type JobRecord, type JobState, parseId } from '../jobs/job-record.js';
import { InvalidOptionsError, nameSchema, queueNameSchema, validate } from '../jobs/validation.js';
import type { FollowUp } from '../queue/follow-up.js';
import { readClaims } from '../storage/claim-store.js';
import type { Database } from '../storage/database.js';
import { laneFor } from '../storage/dialect.js';
import { type LocatedJob, locateJobs, readJobs } from '../storage/job-store.js';
import { findJobs, type Mark, newestJobId } from '../storage/listing-store.js';
import type { MoveStore } from '../storage/move-store.js';
import type { Move, Outcome } from '../storage/move.js';
import { type Reader, scalar } from '../storage/session.js';
import { CLAIMS_TOPIC } from '../worker/claim-audit.js';

export interface ListOptions {
  /** Default: 50. At most 1,000. */
  limit?: number;
  /** From the page before, with the same filter. */
  cursor?: string | null;
  /** `false` leaves each job's data, progress and result unread, which keeps a page of large jobs small. */
  payloads?: boolean;
}

export interface JobPage {
  jobs: JobRecord[];
  /** Null on the last page. */
  cursor: string | null;
}

export interface BulkOptions {
  /** Called after each batch with the count so far. */
  onProgress?: (count: number) => void;
}

/** What an operator can do to a job, and the states that it applies to. The first are those of a filter with none. */
const ACTIONS = {
  retry: { outcome: { type: 'revived' }, usual: ['failed'], also: ['cancelled'] },
  // In the order that jobs move, so that one on its way is met further on.
  cancel: { outcome: { type: 'cancelled' }, usual: ['scheduled', 'blocked', 'ready', 'running'], also: [] },
  remove: { outcome: { type: 'removed' }, usual: [], also: JOB_STATES },
  runNow: { outcome: { type: 'postponed', delay: 0, started: false }, usual: ['scheduled'], also: [] },
} as const satisfies Record<string, { outcome: Outcome; usual: readonly JobState[]; also: readonly JobState[] }>;

type Action = keyof typeof ACTIONS;

const BATCH = 1000;
const LOCK_PATIENCE_MS = 30_000;

const filterSchema = z.strictObject({
  queue: queueNameSchema.optional(),
  name: nameSchema.optional(),
  state: z.enum(JOB_STATES).optional(),
  key: z.union([z.string().min(1), z.number().transform(String)]).optional(),
  batchId: z.string().optional(),
  since: z.date().optional(),
  until: z.date().optional(),
});

const bulkOptionsSchema = z.strictObject({ onProgress: z.function().optional() });

const CURSOR_RULE = 'the cursor of an earlier page';
const listOptionsSchema = z.strictObject({
  limit: z.int().min(1).max(1000).default(50),
  cursor: z
    .string(CURSOR_RULE)
    .regex(/^-?\d{1,16}_\d{1,16}$/, CURSOR_RULE)
    .nullish(),
  payloads: z.boolean().default(true),
});

/** Finds jobs, and changes their states on request. */
export class JobAdmin {
  private readonly reader: Reader;

  constructor(
    database: Database,
    private readonly moves: MoveStore,
    private readonly followUp: FollowUp,
  ) {
    this.reader = database.reader('call');
  }

  async get(id: string): Promise<JobRecord | null> {
    return (await readJobs(this.reader, [parseId(id)]))[0] ?? null;
  }

  async list(given: JobFilter, options: ListOptions): Promise<JobPage> {
    const filter = validate(filterSchema, given, 'filter');
    const { limit, cursor, payloads } = validate(listOptionsSchema, options, 'list options');
    const [sort, id] = cursor?.split('_').map(Number) ?? [];
    const marks = await findJobs(this.reader, filter, {
      limit: limit + 1,
      after: cursor ? { sort: sort!, id: id! } : undefined,
    });
    const last = marks.length > limit ? marks[limit - 1] : undefined;
    const jobs = await readJobs(
      this.reader,
      marks.slice(0, limit).map((mark) => mark.id),
      payloads ? undefined : [],
    );
    // A job may have moved on between the two reads.
    return {
      jobs: jobs.filter(({ state }) => state === (filter.state ?? state)),
      cursor: last ? `${last.sort}_${last.id}` : null,
    };
  }

  /** Whether the job was in a state that the action applies to. */
  async applyToOne(action: Action, id: string): Promise<boolean> {
    const { usual, also } = ACTIONS[action];
    return (await this.apply(action, [parseId(id)], [...usual, ...also])) === 1;
  }

  async applyToAll(action: Action, given: JobFilter, options: BulkOptions = {}): Promise<number> {
    validate(bulkOptionsSchema, options, `options of ${action}All`);
    const filter = validate(filterSchema, given, 'filter');
    const { usual, also } = ACTIONS[action];
    const accepted: JobState[] = [...usual, ...also];
    const states = filter.state ? [filter.state] : usual;
    if (states.length === 0 || !states.every((state) => accepted.includes(state))) {
      throw new InvalidOptionsError(
        `${action}All needs a filter whose \`state\` is one of ${accepted.join(', ')}, but it is ${filter.state}.`,
      );
    }
    const newestId = await scalar<number>(this.reader, newestJobId);
    let count = 0;
    for (const state of states) {
      let marks: Mark[] = [];
      do {
        marks = await findJobs(this.reader, { ...filter, state }, { limit: BATCH, after: marks.at(-1), newestId });
        count += await this.apply(
          action,
          marks.map(({ id }) => id),
          states,
        );
        options.onProgress?.(count);
      } while (marks.length === BATCH);
    }
    return count;
  }

  /** Follows each job that changes state meanwhile, for as long as it stays in one of `states`. */
  private async apply(action: Action, ids: readonly number[], states: readonly JobState[]): Promise<number> {
    const giveUpAt = performance.now() + LOCK_PATIENCE_MS;
    let count = 0;
    for (let round = 0, open = ids; open.length > 0; round++) {
      if (performance.now() > giveUpAt)
        throw new Error(`Job ${open[0]} is locked by a transaction that is still open. Try again when it has ended.`);
      if (round > 1) await sleep(Math.min(5 * round, 100));
      const jobs = (await locateJobs(this.reader, open)).filter(({ state }) => states.includes(state));
      if (jobs.length === 0) break;
      const moves = await this.movesFor(jobs, ACTIONS[action].outcome);
      const { refused, effects } = await this.moves.move(laneFor(jobs), moves);
      if (moves.some((move) => move.from === 'running' && !refused.has(move))) effects.queues.add(CLAIMS_TOPIC);
      this.followUp.after(effects);
      count += moves.length - refused.size;
      open = [...refused.keys()].map(({ job }) => job.id);
    }
    return count;
  }

  private async movesFor(jobs: readonly LocatedJob[], outcome: Outcome): Promise<Move[]> {
    const claims = jobs.some(({ state }) => state === 'running') ? await readClaims(this.reader) : [];
    const tokens = new Map(claims.flatMap(({ token, ids }) => ids.map((id) => [id, token] as const)));
    // A job that has just left its claim gets a token that no claim has, and so is looked for again.
    return jobs.map((job) =>
      job.state === 'running'
        ? { job, from: job.state, outcome, token: tokens.get(job.id) ?? '', lingers: true }
        : { job, from: job.state, outcome },
    );
  }
}
