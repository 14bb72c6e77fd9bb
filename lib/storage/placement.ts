import type { Session } from './session.js';
import type { Row } from './sql.js';
import type { StoredJob } from './stored-job.js';

/** A job that is about to wait, and what for. */
export interface Placement {
  job: StoredJob;
  runAt: number;
  /** The key that has yet to admit it. */
  keyHash: string | undefined;
}

/** What a committed change calls for. */
export class Effects {
  /** Queues with a newly ready or scheduled job, whose workers should look again. */
  readonly queues = new Set<string>();
  /** Batches that may have finished. */
  readonly batches = new Set<number>();
  /** Whether jobs wait in `intake`. */
  intake = false;
  /** The keys of the ordered jobs among them, which take their places in line only when they are taken in. */
  readonly orderedKeys = new Set<string>();
  /** Milliseconds until a rate's window next frees a slot. */
  rateFreesIn = Infinity;
}

/** Writes each job into the one state table where it belongs. */
export async function place(
  session: Session,
  placements: readonly Placement[],
  now: number,
  effects: Effects,
): Promise<void> {
  const intake: Row[] = [];
  const scheduled: Row[] = [];
  const ready: Row[] = [];
  for (const { job, runAt, keyHash } of placements) {
    const { id, queue, name, priority, size, policy } = job;
    // A delayed ordered job joins its line at once, and waits out its delay at the head.
    const ordered = policy.concurrency?.ordered === true && keyHash === policy.concurrency.hash;
    if (keyHash !== undefined && (ordered || runAt <= now)) {
      intake.push({ id, queue, key_hash: keyHash });
      effects.intake = true;
      if (ordered) effects.orderedKeys.add(keyHash);
      continue;
    }
    if (runAt > now) scheduled.push({ id, run_at: runAt, priority, size, queue, name, key_hash: keyHash ?? null });
    else ready.push({ id, ready_at: now, priority, size, queue, name });
    effects.queues.add(queue);
  }
  await session.insert('intake', intake);
  await session.insert('scheduled', scheduled);
  await session.insert('ready', ready);
}
