import { distinctBy } from '../support/collections.js';
import type { Reader, Session } from './session.js';
import { among, type Sql, sql, table } from './sql.js';

const claims = table('claims');

type ClaimRow = { token: string; process_id: string; queue: string; claimed_at: number; size: number; job_ids: string };

export interface Claim {
  token: string;
  processId: string;
  queue: string;
  claimedAt: number;
  ids: number[];
}

export const parseIds = (text: string): number[] => text.split(',').map(Number);

export async function readClaims(reader: Reader, where: Sql = sql`1 = 1`): Promise<Claim[]> {
  const rows = await reader.rows<ClaimRow>(
    sql`SELECT token, process_id, queue, claimed_at, job_ids FROM ${claims} WHERE ${where}`,
  );
  return rows.map((row) => ({
    token: row.token,
    processId: row.process_id,
    queue: row.queue,
    claimedAt: row.claimed_at,
    ids: parseIds(row.job_ids),
  }));
}

/** `lost`: the claim no longer holds the job. `busy`: another transaction has the claim locked. */
export type Refusal = 'lost' | 'busy';

/** Locked claims, out of which jobs can be taken. Only a job taken out of its claim may be given an outcome. */
export class Fence {
  private readonly held: Map<string, { claim: Claim; ids: Set<number> }>;

  private constructor(
    private readonly session: Session,
    locked: Claim[],
    private readonly busy: Set<string>,
  ) {
    this.held = new Map(locked.map((claim) => [claim.token, { claim, ids: new Set(claim.ids) }]));
  }

  /** `lock` is `FOR_UPDATE` or `SKIP_LOCKED`. */
  static async lock(session: Session, jobs: readonly { token?: string }[], lock: Sql): Promise<Fence> {
    const tokens = distinctBy(jobs, (job) => job.token);
    const locked =
      tokens.length > 0 ? await readClaims(session, sql`token ${among(tokens)} ORDER BY token ${lock}`) : [];
    const lockedTokens = new Set(locked.map(({ token }) => token));
    const missing = tokens.filter((token) => !lockedTokens.has(token));
    const skipped = missing.length > 0 ? await readClaims(session, sql`token ${among(missing)}`) : [];
    return new Fence(session, locked, new Set(skipped.map(({ token }) => token)));
  }

  take(token: string, id: number): Refusal | undefined {
    if (this.held.get(token)?.ids.delete(id)) return undefined;
    return this.busy.has(token) ? 'busy' : 'lost';
  }

  /** Takes a job into a new claim of its own. */
  split(token: string, id: number, newToken: string): Refusal | undefined {
    const refusal = this.take(token, id);
    if (!refusal)
      this.held.set(newToken, {
        claim: { ...this.held.get(token)!.claim, token: newToken, ids: [] },
        ids: new Set([id]),
      });
    return refusal;
  }

  async save(): Promise<void> {
    const changed = [...this.held.values()].filter(({ claim, ids }) => ids.size !== claim.ids.length);
    const emptied = changed.filter(({ ids }) => ids.size === 0).map(({ claim }) => claim.token);
    if (emptied.length > 0) await this.session.execute(sql`DELETE FROM ${claims} WHERE token ${among(emptied)}`);
    const kept = changed
      .filter(({ ids }) => ids.size > 0)
      .map(({ claim, ids }): ClaimRow => ({
        token: claim.token,
        process_id: claim.processId,
        queue: claim.queue,
        claimed_at: claim.claimedAt,
        size: ids.size,
        job_ids: [...ids].join(','),
      }));
    await this.session.upsert('claims', ['token'], kept);
  }
}
