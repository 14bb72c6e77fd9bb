import { decodePolicy } from '../jobs/job-policy.js';
import { chunksByWeight, groupBy } from '../support/collections.js';
import type { ClaimRequest, ClaimResult, ClaimSource } from './dialect.js';
import { type Candidate, type ClaimIndexes, namesOf, PortableLook, type Prospect } from './portable-look.js';
import { scalar, type Session } from './session.js';
import { among, join, SKIP_LOCKED, type Sql, sql, table } from './sql.js';

/** One request, as it is being served. */
interface Order {
  result: ClaimResult;
  prospects: Prospect[];
  /** The prospects that may have more jobs, most urgent first. */
  open: Prospect[];
  jobsLeft: number;
  bytesLeft: number;
}

interface Choice {
  order: Order;
  source: ClaimSource;
  job: Candidate;
}

interface JobRow {
  id: number;
  name: string;
  data: string;
  policy: string | null;
  enqueued_at: number;
  attempts: number | null;
  crashes: number | null;
}

const [ready, scheduled] = [table('ready'), table('scheduled')];
const PROMOTED_PER_QUEUE = 2000;
const PROMOTED_PER_CLAIM = 10_000;

/**
 * One claim, for databases with no claim function: a look that locks nothing, then a transaction if there is work.
 * All requests advance together, so the number of statements hardly grows with workers or queues.
 */
export class PortableClaim {
  private readonly look: PortableLook;
  private now = 0;

  constructor(
    private readonly session: Session,
    indexes: ClaimIndexes,
    private readonly processId: string,
  ) {
    this.look = new PortableLook(session, indexes);
  }

  async run(requests: readonly ClaimRequest[]): Promise<ClaimResult[]> {
    const { now, prospects } = await this.look.survey(
      this.processId,
      requests.flatMap(({ sources }) => sources),
    );
    this.now = now;
    const orders = requests.map(({ sources, limit, maxBytes }): Order => ({
      result: { jobs: [], dueIn: null, intake: false, now },
      prospects: sources.flatMap((source) => prospects.get(source) ?? []),
      open: [],
      jobsLeft: limit,
      bytesLeft: maxBytes,
    }));
    if ([...prospects.values()].some((prospect) => prospect.names.length > 0 || this.isDue(prospect))) {
      await this.session.atomically(async () => {
        await this.promoteDueJobs(orders);
        await this.look.rewindForUrgentJobs([...prospects.values()]);
        await this.hold(await this.takeReadyJobs(orders));
      });
    }
    return orders.map(({ result, prospects }) => {
      const dueAt = prospects.reduce((soonest, prospect) => Math.min(soonest, prospect.dueAt ?? Infinity), Infinity);
      return { ...result, dueIn: dueAt === Infinity ? null : dueAt - now };
    });
  }

  private isDue({ dueAt }: Prospect): boolean {
    return dueAt !== null && dueAt <= this.now;
  }

  /** Moves due jobs to `ready`, or to `intake` where a limit has yet to admit them. */
  private async promoteDueJobs(orders: readonly Order[]): Promise<void> {
    let promoted = 0;
    for (const { prospects, result } of orders) {
      for (const prospect of prospects.filter((each) => this.isDue(each))) {
        if (promoted >= PROMOTED_PER_CLAIM) return;
        const { queue } = prospect.source;
        const due = await this.session.rows<Candidate & { name: string; key_hash: string | null }>(
          sql`SELECT id, run_at AS ready_at, priority, size, name, key_hash FROM ${scheduled}
            WHERE queue = ${queue} AND run_at <= ${this.now} ORDER BY run_at, id LIMIT ${PROMOTED_PER_QUEUE} ${SKIP_LOCKED}`,
        );
        await this.session.execute(sql`DELETE FROM ${scheduled} WHERE id ${among(due.map(({ id }) => id))}`);
        const free = due.flatMap(({ key_hash, ...job }) => (key_hash === null ? { ...job, queue } : []));
        const keyed = due.flatMap(({ id, key_hash }) => (key_hash === null ? [] : { id, queue, key_hash }));
        await this.session.insert('ready', free);
        await this.session.insert('intake', keyed);
        promoted += due.length;
        result.intake ||= keyed.length > 0;
        prospect.dueAt = await scalar(this.session, this.look.nextDueAt(sql`${queue}`));
        prospect.names = namesOf(prospect.source);
      }
    }
  }

  private async takeReadyJobs(orders: readonly Order[]): Promise<Choice[]> {
    for (const order of orders) order.open = order.prospects.filter(({ names }) => names.length > 0);
    const taken: Choice[][] = [];
    // The first source usually fills a request. If not, each round reads four times as many.
    for (let width = 1; ; width *= 4) {
      const wanting = orders.filter(
        ({ open, jobsLeft, bytesLeft }) => open.length > 0 && jobsLeft > 0 && bytesLeft > 0,
      );
      if (wanting.length === 0) return taken.flat();
      const found = await this.look.candidates(
        wanting.flatMap(({ open, jobsLeft }) =>
          open.slice(0, Math.min(width, jobsLeft)).map((prospect) => ({ prospect, limit: jobsLeft })),
        ),
      );
      const chosen = new Map<number, Choice>();
      for (const order of wanting) choose(order, found, chosen);
      const won = await this.takeOut([...chosen.values()]);
      for (const { order, job } of won) {
        order.jobsLeft--;
        order.bytesLeft -= job.size;
      }
      taken.push(won);
    }
  }

  /** Deletes from `ready`, and returns, the choices that no other transaction has. */
  private async takeOut(choices: readonly Choice[]): Promise<Choice[]> {
    const won = new Set<number>();
    const isWon = ({ job }: Choice): boolean => won.has(job.id);
    const runs = groupBy(choices, ({ source, job }) => `${job.priority} ${source.queue}`);
    for (const chunk of chunksByWeight([...runs.values()], 100)) {
      const locked = await this.session.rows<{ id: number }>(
        sql`SELECT id FROM ${ready} WHERE ${keysOf(chunk)} ${SKIP_LOCKED}`,
      );
      for (const { id } of locked) won.add(id);
      const ours = chunk.map((run) => run.filter(isWon)).filter((run) => run.length > 0);
      if (ours.length > 0) await this.session.execute(sql`DELETE FROM ${ready} WHERE ${keysOf(ours)}`);
    }
    return choices.filter(isWon);
  }

  /** Writes a claim for each source, and gives each request its jobs. */
  private async hold(taken: readonly Choice[]): Promise<void> {
    if (taken.length === 0) return;
    const idsOf = (choices: readonly Choice[]): number[] => choices.map(({ job }) => job.id);
    await this.session.insert(
      'claims',
      [...groupBy(taken, ({ source }) => source)].map(([{ token, queue }, choices]) => ({
        token,
        process_id: this.processId,
        queue,
        claimed_at: this.now,
        size: choices.length,
        job_ids: idsOf(choices).join(','),
      })),
    );
    const rows = await this.session.rows<JobRow>(
      sql`SELECT j.id, name, data, policy, enqueued_at, attempts, crashes
        FROM ${table('jobs')} j LEFT JOIN ${table('details')} d ON d.id = j.id WHERE j.id ${among(idsOf(taken))}`,
    );
    const rowOf = new Map(rows.map((row) => [row.id, row]));
    for (const { order, source, job } of taken) {
      const row = rowOf.get(job.id);
      if (!row) continue;
      order.result.jobs.push({
        id: job.id,
        queue: source.queue,
        name: row.name,
        priority: job.priority,
        size: row.data.length,
        policy: decodePolicy(row.policy),
        token: source.token,
        data: row.data,
        enqueuedAt: row.enqueued_at,
        readyAt: job.ready_at,
        attempts: row.attempts ?? 0,
        crashes: row.crashes ?? 0,
      });
    }
  }
}

/** Chooses what fits an order from what was found. It goes on to a source only when the one before has run dry. */
function choose(order: Order, found: Map<Prospect, Candidate[]>, chosen: Map<number, Choice>): void {
  let { jobsLeft, bytesLeft } = order;
  while (found.has(order.open[0]!)) {
    const prospect = order.open[0]!;
    const candidates = found.get(prospect)!;
    for (const job of candidates) {
      if (jobsLeft === 0 || bytesLeft <= 0) return;
      prospect.after = job;
      if (chosen.has(job.id)) continue;
      chosen.set(job.id, { order, source: prospect.source, job });
      jobsLeft--;
      bytesLeft -= job.size;
    }
    if (candidates.length === order.jobsLeft) return;
    order.open.shift();
  }
}

/** Names rows of `ready` by their full key. The choices of each run share a queue and a priority. */
function keysOf(runs: readonly Choice[][]): Sql {
  const keys = runs.map(
    (run) =>
      sql`(queue = ${run[0]!.source.queue} AND priority = ${run[0]!.job.priority} AND id ${among(run.map(({ job }) => job.id))})`,
  );
  return join(keys, ' OR ');
}
