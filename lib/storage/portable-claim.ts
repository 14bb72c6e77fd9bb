import { decodePolicy } from '../jobs/job-policy.js';
import { chunksByWeight, groupBy } from '../support/collections.js';
import type { ClaimRequest, ClaimResult, ClaimSource, Position } from './dialect.js';
import { databaseTime, type Session } from './session.js';
import { allOf, among, join, NOW, SKIP_LOCKED, type Sql, sql, table } from './sql.js';
import type { ClaimedJob } from './stored-job.js';

/** The tables that a claim searches, each tied to one index so that no statistics can make it read every row. */
export interface ClaimIndexes {
  readyInOrder: Sql;
  readyByName: Sql;
  scheduledByTime: Sql;
}

/** What the look found of one source. */
interface Prospect {
  source: ClaimSource;
  dueAt: number | null;
  /** The names that may have ready jobs. A null stands for every name. */
  names: (string | null)[];
}

interface Candidate extends Position {
  size: number;
  ready_at: number;
}

/** What a request still has room for. */
interface Room {
  jobs: number;
  bytes: number;
}

const [ready, scheduled] = [table('ready'), table('scheduled')];
/** SQLite allows 500 in a UNION. */
const SELECTS_PER_UNION = 400;
const PROMOTED_AT_ONCE = 2000;

const namesOf = (source: ClaimSource): readonly (string | null)[] => source.names ?? [null];
const inOrder = (a: Position, b: Position): number => a.priority - b.priority || a.id - b.id;

/** One round of claiming, for databases with no claim function: a look that locks nothing, then a transaction if needed. */
export class PortableClaim {
  private now = 0;

  constructor(
    private readonly session: Session,
    private readonly indexes: ClaimIndexes,
    private readonly processId: string,
  ) {}

  async run(requests: readonly ClaimRequest[]): Promise<ClaimResult[]> {
    const prospects = await this.look(requests.flatMap(({ sources }) => sources));
    const serveAll = async (): Promise<ClaimResult[]> => {
      const results: ClaimResult[] = [];
      for (const request of requests) results.push(await this.serve(request, prospects));
      return results;
    };
    const hasWork = [...prospects.values()].some((prospect) => prospect.names.length > 0 || this.isDue(prospect));
    return hasWork ? this.session.atomically(serveAll) : serveAll();
  }

  private isDue({ dueAt }: Prospect): boolean {
    return dueAt !== null && dueAt <= this.now;
  }

  /** Leaves out paused queues, and everything if the process is not registered. */
  private async look(sources: readonly ClaimSource[]): Promise<Map<ClaimSource, Prospect>> {
    const { readyInOrder, readyByName } = this.indexes;
    const pairs = sources.flatMap((source) => namesOf(source).map((name) => ({ source, name })));
    const prospects = new Map<ClaimSource, Prospect>();
    if (pairs.length === 0) this.now = await databaseTime(this.session);
    for (const chunk of chunksByWeight(pairs, SELECTS_PER_UNION)) {
      const wanted = chunk.map(
        ({ source, name }, index) =>
          sql`SELECT ${index} AS pair, ${source.queue} AS of_queue, ${name} AS of_name, ${source.after ? 1 : 0} AS resumes`,
      );
      // A scan that resumes does so to avoid the head, where an old snapshot leaves dead entries.
      const rows = await this.session.rows<Record<'pair' | 'clock' | 'is_open' | 'has_ready' | 'due_at', number>>(
        sql`SELECT pair, ${NOW} AS clock, ${this.nextDueAt(sql`of_queue`)} AS due_at,
            (SELECT 1 FROM ${table('processes')} WHERE id = ${this.processId})
              AND (SELECT 1 FROM ${table('pauses')} WHERE queue = of_queue) IS NULL AS is_open,
            CASE WHEN resumes = 1 THEN 1
              WHEN of_name IS NULL THEN (SELECT 1 FROM ${readyInOrder} WHERE queue = of_queue LIMIT 1)
              ELSE (SELECT 1 FROM ${readyByName} WHERE queue = of_queue AND name = of_name LIMIT 1) END AS has_ready
          FROM (${join(wanted, ' UNION ALL ')}) wanted`,
      );
      this.now = rows[0]!.clock;
      for (const row of rows.filter(({ is_open }) => is_open)) {
        const { source, name } = chunk[row.pair]!;
        if (!prospects.has(source)) prospects.set(source, { source, dueAt: row.due_at, names: [] });
        if (row.has_ready) prospects.get(source)!.names.push(name);
      }
    }
    return prospects;
  }

  private nextDueAt(queue: Sql): Sql {
    return sql`(SELECT run_at FROM ${this.indexes.scheduledByTime} WHERE queue = ${queue} ORDER BY queue, run_at LIMIT 1)`;
  }

  private async serve(request: ClaimRequest, prospects: Map<ClaimSource, Prospect>): Promise<ClaimResult> {
    const result: ClaimResult = { jobs: [], dueIn: null, intake: false, now: this.now };
    const room = { jobs: request.limit, bytes: request.maxBytes };
    for (const prospect of request.sources.flatMap((source) => prospects.get(source) ?? [])) {
      if (this.isDue(prospect) && (await this.promoteDueJobs(prospect))) result.intake = true;
      if (prospect.dueAt !== null) result.dueIn = Math.min(result.dueIn ?? Infinity, prospect.dueAt - this.now);
      if (prospect.names.length === 0) continue;
      const taken = await this.takeReadyJobs(prospect, room);
      if (taken.length > 0) result.jobs = result.jobs.concat(await this.hold(prospect.source, taken));
      if (room.jobs <= 0 || room.bytes <= 0) break;
    }
    return result;
  }

  /** Moves due jobs to `ready`, or to `intake` where a limit has yet to admit them. Returns whether any went there. */
  private async promoteDueJobs(prospect: Prospect): Promise<boolean> {
    const { queue } = prospect.source;
    const due = await this.session.rows<Candidate & { name: string; key_hash: string | null }>(
      sql`SELECT id, run_at AS ready_at, priority, size, name, key_hash FROM ${scheduled}
        WHERE queue = ${queue} AND run_at <= ${this.now} ORDER BY run_at, id LIMIT ${PROMOTED_AT_ONCE} ${SKIP_LOCKED}`,
    );
    await this.session.execute(sql`DELETE FROM ${scheduled} WHERE id ${among(due.map(({ id }) => id))}`);
    const free = due.flatMap(({ key_hash, ...job }) => (key_hash === null ? { ...job, queue } : []));
    const keyed = due.flatMap(({ id, key_hash }) => (key_hash === null ? [] : { id, queue, key_hash }));
    await this.session.insert('ready', free);
    await this.session.insert('intake', keyed);
    const [next] = await this.session.rows<{ due_at: number }>(sql`SELECT ${this.nextDueAt(sql`${queue}`)} AS due_at`);
    prospect.dueAt = next!.due_at;
    prospect.names = [...namesOf(prospect.source)];
    return keyed.length > 0;
  }

  private async takeReadyJobs({ source, names }: Prospect, room: Room): Promise<Candidate[]> {
    let taken: Candidate[] = [];
    let after = await this.startOf(source);
    while (room.jobs > 0 && room.bytes > 0) {
      const found = await this.readCandidates(source.queue, names, after, room.jobs);
      const [fitting = []] = chunksByWeight(found, room.bytes, ({ size }) => size);
      const wasLast = fitting.length === found.length && found.length < room.jobs;
      const won = await this.takeOut(source.queue, fitting);
      taken = taken.concat(won);
      room.jobs -= won.length;
      for (const { size } of won) room.bytes -= size;
      if (wasLast) break;
      after = fitting.at(-1)!;
    }
    return taken;
  }

  private async startOf({ queue, after }: ClaimSource): Promise<Position | null> {
    if (!after) return null;
    const urgent = await this.session.rows(
      sql`SELECT 1 FROM ${this.indexes.readyInOrder} WHERE queue = ${queue} AND priority < ${after.priority} LIMIT 1`,
    );
    return urgent.length > 0 ? null : after;
  }

  /** Reads without locking, so that merging several names locks no more than it takes. */
  private async readCandidates(
    queue: string,
    names: readonly (string | null)[],
    after: Position | null,
    limit: number,
  ): Promise<Candidate[]> {
    const { readyInOrder, readyByName } = this.indexes;
    const beyond = !!after && sql`priority >= ${after.priority} AND (priority > ${after.priority} OR id > ${after.id})`;
    const headOf = (name: string | null): Sql =>
      sql`SELECT priority, id, size, ready_at FROM ${name === null ? readyInOrder : readyByName}
        WHERE ${allOf(sql`queue = ${queue}`, name !== null && sql`name = ${name}`, beyond)} ORDER BY priority, id LIMIT ${limit}`;
    if (names.length === 1) return this.session.rows(headOf(names[0]!));

    const found: Candidate[][] = [];
    for (const chunk of chunksByWeight(names, SELECTS_PER_UNION)) {
      const heads = chunk.map((name) => sql`SELECT * FROM (${headOf(name)}) head`);
      found.push(await this.session.rows(sql`${join(heads, ' UNION ALL ')} ORDER BY priority, id LIMIT ${limit}`));
    }
    return found.flat().sort(inOrder).slice(0, limit);
  }

  /** Deletes from `ready`, and returns, the candidates that no other transaction has. */
  private async takeOut(queue: string, candidates: readonly Candidate[]): Promise<Candidate[]> {
    const won = new Set<number>();
    // Few priorities are usual; a statement for each would be slow where every job has its own.
    for (const groups of chunksByWeight([...groupBy(candidates, ({ priority }) => priority)], 100)) {
      const those = (keep: (id: number) => boolean): Sql => {
        const keys = groups.map(
          ([priority, group]) => sql`(queue = ${queue} AND priority = ${priority}
            AND id ${among(group.map(({ id }) => id).filter(keep))})`,
        );
        return join(keys, ' OR ');
      };
      const locked = await this.session.rows<{ id: number }>(
        sql`SELECT id FROM ${ready} WHERE ${those(() => true)} ${SKIP_LOCKED}`,
      );
      for (const { id } of locked) won.add(id);
      if (locked.length > 0) await this.session.execute(sql`DELETE FROM ${ready} WHERE ${those((id) => won.has(id))}`);
    }
    return candidates.filter(({ id }) => won.has(id));
  }

  /** Writes the claim, and reads its jobs. */
  private async hold({ token, queue }: ClaimSource, taken: readonly Candidate[]): Promise<ClaimedJob[]> {
    const ids = taken.map(({ id }) => id);
    await this.session.insert('claims', [
      { token, process_id: this.processId, queue, claimed_at: this.now, size: ids.length, job_ids: ids.join(',') },
    ]);
    const rows = await this.session.rows<JobRow>(
      sql`SELECT j.id, name, data, policy, enqueued_at, attempts, crashes
        FROM ${table('jobs')} j LEFT JOIN ${table('details')} d ON d.id = j.id WHERE j.id ${among(ids)}`,
    );
    const rowOf = new Map(rows.map((row) => [row.id, row]));
    return taken.flatMap(({ id, priority, ready_at }) => {
      const row = rowOf.get(id);
      if (!row) return [];
      return {
        id,
        queue,
        name: row.name,
        priority,
        size: row.data.length,
        policy: decodePolicy(row.policy),
        token,
        data: row.data,
        enqueuedAt: row.enqueued_at,
        readyAt: ready_at,
        attempts: row.attempts ?? 0,
        crashes: row.crashes ?? 0,
      };
    });
  }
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
