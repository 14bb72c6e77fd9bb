import { randomBytes } from 'node:crypto';
import { PROCESS_ID_LENGTH } from '../storage/process-store.js';
import type { Run } from './run.js';

/** The jobs that this process believes it holds. Each heartbeat compares them with what the database says. */
export class Holdings {
  readonly processId = randomBytes(PROCESS_ID_LENGTH / 2).toString('hex');
  /** In no order. Not a Set: the tables that a churning Set outgrows keep settled jobs alive into the old generation. */
  readonly runs: Run[] = [];
  /** Claims that have been asked for and not yet answered. */
  readonly tokensInFlight = new Set<string>();
  private tokensMade = 0;

  add(run: Run): void {
    run.place = this.runs.push(run) - 1;
  }

  remove({ place }: Run): void {
    const last = this.runs.pop()!;
    if (place < this.runs.length) this.runs[(last.place = place)] = last;
  }

  /** Made here rather than by the database, so that a claim whose answer is lost can be told from a known one. */
  newToken(): string {
    const token = `${this.processId}.${(++this.tokensMade).toString(36)}`;
    this.tokensInFlight.add(token);
    return token;
  }
}
