import type { JobError } from '../jobs/job-record.js';
import { idsOf, type Move } from './move.js';
import type { Session } from './session.js';
import { among, sql, table } from './sql.js';

// What changes as a job runs. Most jobs succeed at once and never get a row.

const MAX_ERRORS_KEPT = 25;

type DetailsRow = {
  id: number;
  run_at: number | null;
  attempts: number;
  crashes: number;
  trials: number;
  errors: string | null;
};

export function decodeErrors(text: string | null): JobError[] {
  return (JSON.parse(text ?? '[]') as JobError[]).map((error) => ({ ...error, at: new Date(error.at) }));
}

export async function recordDetails(session: Session, all: readonly Move[], now: number): Promise<void> {
  const moves = all.filter(({ outcome }) => !['completed', 'cancelled', 'removed', 'unstarted'].includes(outcome.type));
  if (moves.length === 0) return;
  const rows = await session.rows<DetailsRow>(
    sql`SELECT id, run_at, attempts, crashes, trials, errors FROM ${table('details')} WHERE id ${among(idsOf(moves))}`,
  );
  const known = new Map(rows.map((row) => [row.id, row]));
  const blank = { run_at: null, attempts: 0, crashes: 0, trials: 0, errors: null };
  await session.upsert(
    'details',
    ['id'],
    moves.map((move) => advance(known.get(move.job.id) ?? { id: move.job.id, ...blank }, move, now)),
  );
}

function advance(row: DetailsRow, { outcome }: Move, now: number): DetailsRow {
  // A run that ended with its process alive clears the job of suspicion.
  const cleared = { ...row, crashes: 0, trials: 0 };
  switch (outcome.type) {
    case 'failed':
    case 'retrying': {
      const errors = [...decodeErrors(row.errors), { ...outcome.error, at: new Date(now) }].slice(-MAX_ERRORS_KEPT);
      const runAt = outcome.type === 'retrying' ? now + outcome.delay : row.run_at;
      return { ...cleared, run_at: runAt, attempts: row.attempts + 1, errors: JSON.stringify(errors) };
    }
    case 'postponed':
      return { ...(outcome.started ? cleared : row), run_at: now + outcome.delay };
    case 'crashed':
      return { ...row, crashes: row.crashes + 1 };
    default:
      return { ...cleared, run_at: now, attempts: 0 };
  }
}

export async function storeProgress(session: Session, progress: ReadonlyMap<number, string>): Promise<void> {
  // A removed job must not get a row back.
  const live = await session.rows<{ id: number }>(
    sql`SELECT id FROM ${table('jobs')} WHERE id ${among([...progress.keys()])} ORDER BY id`,
  );
  await session.upsert(
    'details',
    ['id'],
    live.map(({ id }) => ({ id, progress: progress.get(id)! })),
  );
}

/** Notes, before it starts, that a suspect is the only one running in its process. */
export async function countTrial(session: Session, id: number): Promise<void> {
  await session.execute(sql`UPDATE ${table('details')} SET trials = trials + 1 WHERE id = ${id}`);
}
