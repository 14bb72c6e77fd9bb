import type { Database, Statement } from 'better-sqlite3';
import type { Result } from '../dialect.js';
import type { Sql } from '../sql.js';
import { sqliteSyntax } from './sqlite-syntax.js';

/** Bounds the cache, since a claim's text varies with its queues. */
const MAX_PREPARED_CHARACTERS = 1_000_000;
const syntax = sqliteSyntax();

interface Rendered {
  text: string;
  values: unknown[];
}

export function render(statement: Sql): Rendered {
  const values: unknown[] = [];
  const text = statement.render(syntax, (value) => {
    // better-sqlite3 would bind a number as a float.
    values.push(Number.isSafeInteger(value) ? BigInt(value!) : value);
    return '?';
  });
  return { text, values };
}

/** Runs statements on one connection, at once, and prepares each text once. */
export class Statements {
  private readonly prepared = new Map<string, Statement>();
  private characters = 0;

  constructor(readonly database: Database) {}

  onlyReads({ text }: Rendered): boolean {
    return this.prepare(text).readonly;
  }

  run({ text, values }: Rendered): Result {
    const statement = this.prepare(text);
    if (!statement.reader) return { rows: [], count: statement.run(values).changes };
    const rows = statement.all(values);
    return { rows, count: rows.length };
  }

  private prepare(text: string): Statement {
    let statement = this.prepared.get(text);
    if (!statement) {
      if (this.characters > MAX_PREPARED_CHARACTERS) {
        this.prepared.clear();
        this.characters = 0;
      }
      this.characters += text.length;
      statement = this.database.prepare(text).safeIntegers(false);
      this.prepared.set(text, statement);
    }
    return statement;
  }
}
