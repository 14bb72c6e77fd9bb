import { readFileSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument } from 'yaml';
import type { Pair, YAMLMap } from 'yaml';
import type { z } from 'zod';
import { findProblems, type Problem, showPath } from '../jobs/problems.js';
import { invalid, type InvalidOptionsError } from '../jobs/validation.js';
import { groupBy } from '../support/collections.js';
import { findYamlFaults, MAX_BYTES } from './yaml-faults.js';

type Mapping = Record<string, unknown>;

export function isMapping(value: unknown): value is Mapping {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** A key with nothing after it counts as left out. */
export function withoutBlanks(value: unknown): unknown {
  return isMapping(value) ? Object.fromEntries(Object.entries(value).filter(([, member]) => member !== null)) : value;
}

function readText(path: string): string {
  try {
    const stats = statSync(path);
    if (!stats.isFile()) throw new Error('it is not a file');
    if (stats.size > MAX_BYTES) throw new Error(`its ${stats.size} bytes are over the limit of ${MAX_BYTES}`);
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const causes: Record<string, string> = {
      ENOENT: `there is no file at ${resolve(path)}`,
      ERR_ENCODING_INVALID_ENCODED_DATA: 'it is not UTF-8 text; save it as UTF-8',
    };
    throw invalid(`file ${path}`, [{ path: [], message: causes[code ?? ''] ?? message }]);
  }
}

/** A YAML file as plain data, which can say on which line a value was written. Nothing in it is evaluated. */
export class YamlFile {
  readonly root: Mapping;
  private readonly lines = new LineCounter();
  private readonly document: Document;
  private readonly indexes = new Map<YAMLMap, Map<string | undefined, Pair[]>>();
  private readonly faults = new Map<string, { line: number; text: string }>();

  constructor(readonly path: string) {
    const text = readText(path)
      .replace(/\r\n?/g, '\n')
      // Text copied from a web page has no-break spaces in its indents and after its keys.
      .replace(/^[ \u00a0-]*(?:[\w<][\w<-]*:[ \u00a0]+)?/gm, (start) => start.replaceAll('\u00a0', ' '));
    // The library's own check for repeated keys takes quadratic time.
    const options = { merge: true, uniqueKeys: false, prettyErrors: false, resolveKnownTags: false };
    this.document = parseDocument(text, { ...options, lineCounter: this.lines, logLevel: 'error' });
    for (const { offset, message } of findYamlFaults(text, this.document)) this.reportAt(offset, message);
    this.throwIfFaulty();
    this.root = this.toData();
  }

  /** The top-level key for an environment, in any letter case. */
  sectionFor(environment: string): string | undefined {
    if (Object.hasOwn(this.root, environment)) return environment;
    return Object.keys(this.root).find((key) => key.toLowerCase() === environment.toLowerCase());
  }

  /** Whether a top-level entry has an anchor, and so may be only a part that others include. */
  isAnchored(key: string): boolean {
    const value = this.child(this.document.contents, key)?.value;
    return isNode(value) && !isAlias(value) && value.anchor !== undefined;
  }

  /** Parses `value`, which was found at `path`. Its problems are kept for `throwIfFaulty`. */
  check<T>(schema: z.ZodType<T>, value: unknown, path: PropertyKey[]): T | undefined {
    const result = schema.safeParse(value);
    if (result.success) return result.data;
    for (const problem of findProblems(schema, value)) this.report({ ...problem, path: [...path, ...problem.path] });
    return undefined;
  }

  report({ path, message }: Problem): void {
    let offset = 0;
    let node: unknown = this.document.contents;
    for (const key of path) {
      const found = this.child(node, key);
      if (!found) break;
      [offset, node] = [found.offset, found.value];
    }
    this.reportAt(offset, message, showPath(path));
  }

  throwIfFaulty(): void {
    if (this.faults.size > 0) throw this.failure();
  }

  private failure(): InvalidOptionsError {
    const faults = [...this.faults.values()].sort((a, b) => a.line - b.line);
    const problems = faults.map(({ line, text }) => ({ path: [], message: `${this.path}:${line}: ${text}` }));
    return invalid('file', problems);
  }

  private reportAt(offset: number, message: string, where: string = ''): void {
    const { line } = this.lines.linePos(offset);
    // A part that several sections include is reported once.
    const id = `${offset} ${message}`;
    if (!this.faults.has(id)) this.faults.set(id, { line, text: where ? `${where}: ${message}` : message });
  }

  /** Follows aliases and merge keys, to where a member was really written. */
  private child(parent: unknown, key: PropertyKey): { offset: number; value: unknown } | undefined {
    const node = isAlias(parent) ? parent.resolve(this.document) : parent;
    const at = (start: unknown, value: unknown): { offset: number; value: unknown } | undefined =>
      isNode(start) ? { offset: start.range?.[0] ?? 0, value } : undefined;
    if (isSeq(node)) return at(node.items[Number(key)], node.items[Number(key)]);
    if (!isMap(node)) return undefined;
    const pairs = this.pairsOf(node);
    const own = pairs.get(String(key))?.[0];
    if (own) return at(own.key, own.value);
    return (pairs.get('<<') ?? [])
      .flatMap((pair) => (isSeq(pair.value) ? pair.value.items : [pair.value]))
      .map((merged) => this.child(merged, key))
      .find(Boolean);
  }

  private pairsOf(map: YAMLMap): Map<string | undefined, Pair[]> {
    if (!this.indexes.has(map))
      this.indexes.set(
        map,
        groupBy(map.items, ({ key }) => (isScalar(key) ? key.source : undefined)),
      );
    return this.indexes.get(map)!;
  }

  private toData(): Mapping {
    try {
      // Aliases are already limited by their size, which the library's count ignores.
      const data: unknown = this.document.toJS({ maxAliasCount: -1 }) ?? {};
      if (isMapping(data)) return data;
      this.reportAt(0, "expected lines of 'key: value' at the top level");
    } catch (error) {
      this.reportAt(0, `a merge key ('<<') cannot be followed: ${(error as Error).message}`);
    }
    throw this.failure();
  }
}
