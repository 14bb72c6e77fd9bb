import { createRequire } from 'node:module';
import { describe, test } from '@jest/globals';
import { binaries } from './servers/binaries.js';

export const databaseKinds = ['postgres', 'mysql', 'sqlite'] as const;
export type DatabaseKind = (typeof databaseKinds)[number];

/** `'postgres'` is a real server, with sessions, locks and notifications. `'mysql'` is MariaDB or MySQL. */
export type Need = keyof typeof binaries | 'sqlite';

const selected = process.env.TEST_DATABASES?.split(',').map((name) => name.trim()) ?? [...databaseKinds];
if (selected.some((name) => !isDatabase(name))) {
  throw new Error(`TEST_DATABASES is "${process.env.TEST_DATABASES}". It takes any of ${databaseKinds.join(',')}.`);
}

function isDatabase(name: string): boolean {
  return databaseKinds.some((kind) => kind === name);
}

export function has(need: Need): boolean {
  if (need !== 'sqlite') return binaries[need] !== undefined;
  try {
    return Boolean(createRequire(import.meta.url).resolve('better-sqlite3'));
  } catch {
    return false;
  }
}

/** Why tests cannot run, as marks in their titles, which jest/summary-reporter.js reads. */
function obstacles(wanted: Need[], required = wanted): string {
  if (wanted.some((need) => isDatabase(need) && !selected.includes(need))) return ' [not in TEST_DATABASES]';
  return required.map((need) => (has(need) ? '' : ` [needs ${need}]`)).join('');
}

function declarers(marks: string) {
  return {
    describe: (title: string, body: () => void) => (marks ? describe.skip : describe)(title + marks, body),
    test: (title: string, body: () => Promise<void> | void, timeout?: number) =>
      (marks ? test.skip : test)(title + marks, body, timeout),
  };
}

/** `needs('postgres', 'redis').test(...)` or `.describe(...)`: skipped, and reported, where one is not installed. */
export function needs(...wanted: Need[]) {
  return declarers(obstacles(wanted));
}

/** Declares the same tests for each database. PGlite stands in where PostgreSQL is not installed. */
export function describeEachDatabase(
  title: string,
  body: (kind: DatabaseKind) => void,
  kinds: readonly DatabaseKind[] = databaseKinds,
): void {
  for (const kind of kinds) {
    declarers(obstacles([kind], kind === 'postgres' ? [] : [kind])).describe(`${title} (${kind})`, () => body(kind));
  }
}
