import { type PooledConnection, type Result } from '../dialect.js';
import { COMMIT, type Sql } from '../sql.js';
import { render, type Statements } from './statements.js';
import { whenFree, type WriteLock } from './write-lock.js';

/** What all of a process's work shares. Reads have a connection of their own, so they never wait for the lock. */
export interface SqliteFile {
  reader: Statements;
  writer: Statements;
  lock: WriteLock;
  closed: boolean;
}

/** One piece of work's use of the file. */
export class SqliteConnection implements PooledConnection {
  private writing = false;
  private released = false;

  constructor(
    private readonly file: SqliteFile,
    private readonly patienceMs: number,
  ) {}

  async run(statement: Sql): Promise<Result> {
    if (!this.writing) return this.runTogether([statement]);
    const result = this.file.writer.run(render(statement));
    if (statement === COMMIT) this.stopWriting();
    return result;
  }

  async runTogether(statements: Sql[]): Promise<Result> {
    const { reader, writer } = this.file;
    const rendered = statements.map(render);
    const checkWanted = this.startWaiting();
    let results: Result[] | undefined;
    // Even a read can be refused for a moment, while another process recovers or closes the log.
    await whenFree(() => {
      checkWanted();
      if (rendered.every((statement) => reader.onlyReads(statement)))
        results = rendered.map((read) => reader.run(read));
      return true;
    });
    if (!results) {
      await this.begin();
      results = rendered.map((statement) => writer.run(statement));
      await this.run(COMMIT);
    }
    return results.at(-1)!;
  }

  async begin(): Promise<void> {
    await this.file.lock.take(this.startWaiting());
    this.writing = true;
  }

  release(): void {
    this.released = true;
    if (this.writing) this.stopWriting();
  }

  private stopWriting(): void {
    this.writing = false;
    this.file.lock.free();
  }

  private startWaiting(): () => void {
    const deadline = performance.now() + this.patienceMs;
    let tries = 0;
    return () => {
      if (this.released || this.file.closed) throw new Error('The connection was closed.');
      if (tries++ > 0 && performance.now() > deadline) {
        throw new Error(
          `Another transaction kept SQLite's write lock for ${this.patienceMs} ms, so nothing was written. Inside a transaction, pass its { manager }; make a call that takes none after the commit.`,
        );
      }
    };
  }
}
