import { firstLimit, isPlain, lingeringKeys } from '../jobs/job-policy.js';
import { distinctBy, groupBy } from '../support/collections.js';
import { recordMembers } from './batch-store.js';
import { Fence, type Refusal } from './claim-store.js';
import type { Database } from './database.js';
import { recordDetails } from './details-store.js';
import type { Completion, Lane } from './dialect.js';
import { admit, type Arrival, joinLines, lockKeys } from './limit-store.js';
import { ends, idsOf, mayHaveStarted, type Move } from './move.js';
import { Effects, place, type Placement } from './placement.js';
import { databaseTime, type Session } from './session.js';
import { chargeRates, heldSlotsOf } from './slot-store.js';
import { allOf, among, FOR_UPDATE, SKIP_LOCKED, type Sql, sql, type Table, table } from './sql.js';
import { endDebounce, freeUniqueKeys, lockHeldKeys, offerUniqueKeys, waitForUniqueKeys } from './unique-store.js';

interface Moved {
  /** The moves that did not happen. */
  refused: Map<Move, Refusal>;
  effects: Effects;
}

/** The job state machine: every change of state after the claim goes through here. */
export class MoveStore {
  constructor(
    private readonly database: Database,
    private readonly keepsHistory: boolean,
  ) {}

  /** Makes the moves in one transaction of ours. Only on the `unique` lane does it wait for a user's. */
  move(lane: Lane, moves: readonly Move[]): Promise<Moved> {
    return this.database.session(lane, (session) => {
      if (session.dialect.fastPaths && moves.every(isPlainCompletion)) return this.completePlain(session, moves);
      return session.atomically(async () => {
        const effects = new Effects();
        const keys = distinctBy(
          moves.flatMap(({ job }) => [job.policy.concurrency, job.policy.rate]),
          (limit) => limit?.hash,
        );
        // Before any stripe is locked, or the wait would hold up every job that shares one.
        if (lane === 'unique') await takeUniqueKeysFor(session, moves);
        await lockKeys(session, keys);
        const uniqueKeys = await lockHeldKeys(
          session,
          moves.filter(ends).map(({ job }) => job),
        );
        const refused = new Map<Move, Refusal>(
          moves.filter(({ job }) => uniqueKeys.get(job.id) === 'busy').map((move) => [move, 'busy']),
        );
        await takeOut(
          session,
          moves.filter((move) => !refused.has(move)),
          SKIP_LOCKED,
          refused,
        );
        const taken = moves.filter((move) => !refused.has(move));
        await freeUniqueKeys(
          session,
          taken.map(({ job }) => job).filter(({ id }) => uniqueKeys.has(id)),
        );
        await this.record(session, taken, effects);
        await admit(session, keys, effects);
        return { refused, effects };
      });
    });
  }

  /** Completes a job inside a user's transaction. It locks no key: the slot lingers until the handler returns. */
  async completeWithin(
    session: Session,
    move: Move & { lingers: true },
    effects: Effects,
  ): Promise<Refusal | undefined> {
    const refused = new Map<Move, Refusal>();
    await takeOut(session, [move], FOR_UPDATE, refused);
    if (refused.size > 0) return 'lost';
    if (move.job.policy.unique?.while === 'unfinished') await freeUniqueKeys(session, [move.job]);
    // The user's may be REPEATABLE READ, where a search for a missing row, or by a key that is not unique, locks the
    // gap around it, and so keeps workers from inserting. Each write must name a row that exists.
    if (!this.keepsHistory) await session.insert('details', [{ id: move.job.id }], { key: ['id'], update: [] });
    await this.record(session, [move], effects, await heldSlotsOf(session, move.job));
    return undefined;
  }

  private async completePlain(session: Session, moves: readonly Move[]): Promise<Moved> {
    const completions = moves.map(({ job, token, outcome }): Completion => ({
      token: token!,
      id: job.id,
      result: outcome.type === 'completed' ? outcome.result : null,
    }));
    const lost = await session.dialect.fastPaths!.complete(session, completions, this.keepsHistory);
    const refused = new Map<Move, Refusal>(
      moves.filter((_, index) => lost.has(completions[index]!)).map((move) => [move, 'lost']),
    );
    return { refused, effects: new Effects() };
  }

  /** Writes the new states of jobs that have been taken out of their old ones. */
  private async record(session: Session, moves: readonly Move[], effects: Effects, slots?: Sql): Promise<void> {
    if (moves.length === 0) return;
    const now = await databaseTime(session);
    const forgotten = ({ outcome }: Move): boolean =>
      outcome.type === 'removed' || (outcome.type === 'completed' && !this.keepsHistory);
    await recordDetails(session, moves, now);
    await recordSlots(session, moves, effects, slots);
    await recordMembers(session, moves, effects);
    await deleteJobs(session, idsOf(moves.filter(forgotten)));
    await session.insert(
      'finished',
      moves
        .filter((move) => ends(move) && !forgotten(move))
        .map(({ job, outcome }) => ({
          id: job.id,
          finished_at: now,
          queue: job.queue,
          state: outcome.type,
          error: outcome.type === 'failed' ? summarize(`${outcome.error.name}: ${outcome.error.message}`) : null,
          result: outcome.type === 'completed' ? outcome.result : null,
        })),
    );
    await requeue(
      session,
      moves.filter((move) => !ends(move)),
      now,
      effects,
    );
  }
}

/** Whether a move needs nothing but its claim and a row of history. */
export function isPlainCompletion({ job, outcome, contested }: Move): boolean {
  return outcome.type === 'completed' && !contested && isPlain(job.policy);
}

export async function deleteJobs(session: Session, ids: readonly number[]): Promise<void> {
  if (ids.length === 0) return;
  await session.execute(sql`DELETE FROM ${table('jobs')} WHERE id ${among(ids)}`);
  await session.execute(sql`DELETE FROM ${table('details')} WHERE id ${among(ids)}`);
}

/** An error's first line, as text that every database accepts, by which failures are grouped. */
function summarize(text: string): string {
  return text
    .split('\n', 1)[0]!
    .slice(0, 200)
    .replace(/[\p{Cc}\p{Cs}]/gu, '\uFFFD');
}

/** Takes each job out of the state that its move starts from, and notes those that were not there. */
async function takeOut(
  session: Session,
  moves: readonly Move[],
  claimLock: Sql,
  refused: Map<Move, Refusal>,
): Promise<void> {
  const fence = await Fence.lock(session, moves, claimLock);
  const waiting: Move[] = [];
  for (const move of moves) {
    const refusal = move.token === undefined ? void waiting.push(move) : fence.take(move.token, move.job.id);
    if (refusal) refused.set(move, refusal);
  }
  await fence.save();

  for (const group of groupBy(waiting, ({ from, job, finishedBy }) =>
    from === 'ready' ? `${job.priority} ${job.queue}` : `${from} ${finishedBy}`,
  ).values()) {
    const taken = new Set<number>();
    for (const [name, where] of homesOf(group[0]!)) {
      const rows = await session.rows<{ id: number }>(
        sql`SELECT id FROM ${table(name)} WHERE ${allOf(where, sql`id ${among(idsOf(group))}`)} ${FOR_UPDATE}`,
      );
      const ids = rows.map(({ id }) => id);
      await session.execute(sql`DELETE FROM ${table(name)} WHERE ${allOf(where, sql`id ${among(ids)}`)}`);
      for (const id of ids) taken.add(id);
    }
    for (const move of group) if (!taken.has(move.job.id)) refused.set(move, 'lost');
  }
}

function homesOf({ from, job, finishedBy }: Move): [Table, Sql?][] {
  if (from === 'ready') return [['ready', sql`queue = ${job.queue} AND priority = ${job.priority}`]];
  if (from === 'blocked') return [['intake'], ['blocked']];
  if (from === 'scheduled') return [['scheduled']];
  return [['finished', allOf(sql`state = ${from}`, finishedBy !== undefined && sql`finished_at <= ${finishedBy}`)]];
}

/** Waits for the moved jobs' unique keys, and gives each free `'unfinished'` key back to the job that is retried. */
async function takeUniqueKeysFor(session: Session, moves: readonly Move[]): Promise<void> {
  const revived = moves.filter(
    ({ job, outcome }) => outcome.type === 'revived' && job.policy.unique?.while === 'unfinished',
  );
  if (revived.length > 0) {
    const rows = await session.rows<{ id: number; state: string }>(
      sql`SELECT id, state FROM ${table('finished')} WHERE id ${among(idsOf(revived))} ${FOR_UPDATE}`,
    );
    const states = new Map(rows.map(({ id, state }) => [id, state]));
    await offerUniqueKeys(
      session,
      revived.filter(({ job, from }) => states.get(job.id) === from).map(({ job }) => job),
    );
  }
  await waitForUniqueKeys(
    session,
    moves.map(({ job }) => job),
  );
}

async function recordSlots(session: Session, moves: readonly Move[], effects: Effects, only?: Sql): Promise<void> {
  const limited = moves.filter(({ job, outcome }) => firstLimit(job.policy) && outcome.type !== 'unstarted');
  await chargeRates(
    session,
    limited.filter((move) => move.job.policy.rate && mayHaveStarted(move)).map(({ job }) => job),
    effects,
    only,
  );
  const freed = idsOf(
    limited.filter(({ job, outcome }) => !(outcome.type === 'failed' && job.policy.concurrency?.holdOnFailure)),
  );
  if (freed.length > 0) {
    await session.execute(
      sql`DELETE FROM ${table('slots')} WHERE ${allOf(only, sql`job_id ${among(freed)}`)} AND expires_at IS NULL AND lingering IS NULL`,
    );
  }
  await session.insert(
    'slots',
    moves.flatMap(({ job, token, lingers }) =>
      (lingers ? lingeringKeys(job.policy) : []).map((hash) => ({ job_id: job.id, key_hash: hash, lingering: token! })),
    ),
  );
}

async function requeue(session: Session, moves: readonly Move[], now: number, effects: Effects): Promise<void> {
  await endDebounce(
    session,
    moves.filter(({ job, from }) => from === 'scheduled' && job.policy.unique).map(({ job }) => job),
  );
  const arrivals: Arrival[] = [];
  const placements: Placement[] = [];
  for (const { job, from, outcome } of moves) {
    const runAt = now + ('delay' in outcome ? outcome.delay : 0);
    const limit = outcome.type === 'unstarted' ? undefined : firstLimit(job.policy);
    // Its key is locked, so it can be back in line before the slot that it left is given away.
    if (limit && (limit.ordered || runAt <= now)) arrivals.push({ job, limit, rejoins: from !== 'cancelled' });
    else placements.push({ job, runAt, keyHash: limit?.hash });
  }
  await joinLines(session, arrivals);
  await place(session, placements, now, effects);
}
