import type { FollowUp } from '../queue/follow-up.js';
import type { Database } from '../storage/database.js';
import { locateJobs } from '../storage/job-store.js';
import type { MoveStore } from '../storage/move-store.js';
import type { Move, Outcome } from '../storage/move.js';
import {
  pruneProcess,
  pruneSilentProcesses,
  readOrphanedClaims,
  readTrials,
  recoveryDueAt,
} from '../storage/process-store.js';
import { freeOrphanedSlots } from '../storage/slot-store.js';
import { chunksByWeight } from '../support/collections.js';
import { log } from '../support/log.js';
import type { Duty } from './chore.js';

/** A suspect is failed once this many processes have died while it was their only one. */
const MAX_TRIALS = 3;

const KEEPS_CRASHING: Outcome = {
  type: 'failed',
  error: {
    name: 'ProcessCrashedError',
    message: `The process crashed or was killed ${MAX_TRIALS} times in a row while this job was the only suspect running in it. Look for memory exhaustion, process.exit or a native crash in its handler.`,
    stack: null,
  },
};

/** Puts back jobs whose claims nobody is working on. It goes through the fence, so a job that settles first is untouched. */
export class Recovery {
  constructor(
    private readonly database: Database,
    private readonly moves: MoveStore,
    private readonly followUp: FollowUp,
  ) {}

  dutyOf(processId: string, canJudgeOthers: () => boolean): Duty {
    return {
      name: 'Recovering jobs',
      dueAt: () => recoveryDueAt(processId),
      run: async () => {
        if (canJudgeOthers()) await pruneSilentProcesses(this.database, processId);
        return this.recoverOrphans();
      },
    };
  }

  /** For a supervisor that has seen its child die, and need not wait for the threshold. */
  async recoverProcess(hostname: string, pid: number): Promise<void> {
    await pruneProcess(this.database, hostname, pid);
    await this.recoverOrphans();
  }

  /** Puts back the jobs of claims that committed without their process hearing of it. */
  releaseUnknown(claims: readonly { token: string; ids: number[] }[]): Promise<number> {
    return this.release(claims, () => ({ type: 'unstarted' }));
  }

  private async recoverOrphans(): Promise<boolean> {
    const claims = await readOrphanedClaims(this.database.reader('worker'));
    const recovered = await this.release(claims, (trials) =>
      trials >= MAX_TRIALS ? KEEPS_CRASHING : { type: 'crashed' },
    );
    if (recovered > 0)
      log.warn(
        'jobs.recovered',
        `${recovered} jobs were taken back from processes that stopped without settling them.`,
      );
    const effects = await freeOrphanedSlots(this.database);
    if (effects) this.followUp.after(effects);
    return recovered > 0 || effects !== undefined;
  }

  private async release(
    claims: readonly { token: string; ids: number[] }[],
    outcomeAfter: (trials: number) => Outcome,
  ): Promise<number> {
    const reader = this.database.reader('worker');
    let released = 0;
    for (const chunk of chunksByWeight(
      claims.flatMap(({ token, ids }) => ids.map((id) => ({ token, id }))),
      1000,
    )) {
      const ids = chunk.map(({ id }) => id);
      const jobs = new Map((await locateJobs(reader, ids)).map((job) => [job.id, job]));
      const trials = await readTrials(reader, ids);
      const moves = chunk.map(({ token, id }): Move => {
        const job = jobs.get(id);
        // A job deleted by hand still has to leave its claim.
        if (!job)
          return {
            job: { id, queue: '', name: '', priority: 0, size: 0, policy: {} },
            from: 'running',
            token,
            outcome: { type: 'removed' },
          };
        return { job, from: 'running', token, outcome: outcomeAfter(trials.get(id) ?? 0) };
      });
      const { refused, effects } = await this.moves.move('worker', moves);
      this.followUp.after(effects);
      released += moves.length - refused.size;
      for (const move of moves) {
        if (move.outcome === KEEPS_CRASHING && !refused.has(move))
          log.error(
            'job.failed',
            `Job ${move.job.id} (${move.job.name} on ${move.job.queue}) keeps crashing its process.`,
          );
      }
    }
    return released;
  }
}
