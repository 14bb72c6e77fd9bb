import { randomBytes } from 'node:crypto';
import { PROCESS_ID_LENGTH } from '../storage/process-store.js';
import type { Run } from './run.js';

/** The jobs that this process believes it holds. Each heartbeat compares them with what the database says. */
export class Holdings {
  readonly processId = randomBytes(PROCESS_ID_LENGTH / 2).toString('hex');
  readonly runs = new Set<Run>();
  /** Claims that have been asked for and not yet answered. */
  readonly tokensInFlight = new Set<string>();
  private tokensMade = 0;

  /** Made here rather than by the database, so that a claim whose answer is lost can be told from a known one. */
  newToken(): string {
    const token = `${this.processId}.${(++this.tokensMade).toString(36)}`;
    this.tokensInFlight.add(token);
    return token;
  }
}
