import { readFileSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from 'yaml';
import type { Node, YAMLError } from 'yaml';
import type { z } from 'zod';
import { findProblems, type Problem, showPath } from '../jobs/problems.js';
import { invalid, type InvalidOptionsError } from '../jobs/validation.js';

const MAX_BYTES = 2 * 1024 * 1024;
const MAX_ALIASES = 1000;

export type Mapping = Record<string, unknown>;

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

function explainSyntax({ code, message }: YAMLError): string {
  if (code === 'MULTIPLE_DOCS') return "a second document starts here; remove the '---' and merge the two";
  if (code === 'TAG_RESOLVE_FAILED') return 'tags are not evaluated; write a plain value';
  return code === 'TAB_AS_INDENT' ? 'a tab indents this line; use spaces' : `${message}; check the indents and quotes`;
}

/** A YAML file as plain data, which can say on which line a value was written. Nothing in it is evaluated. */
export class YamlFile {
  readonly root: Mapping;
  private readonly lines = new LineCounter();
  private readonly document: Document;
  private readonly faults = new Map<string, { line: number; text: string }>();

  constructor(readonly path: string) {
    const text = readText(path)
      .replace(/\r\n?/g, '\n')
      // Text copied from a web page has no-break spaces in its indents and after its keys.
      .replace(/^[ \u00a0-]*(?:[\w<][\w<-]*:[ \u00a0]+)?/gm, (start) => start.replaceAll('\u00a0', ' '));
    // The library's own check for repeated keys takes quadratic time.
    const options = { merge: true, uniqueKeys: false, prettyErrors: false, resolveKnownTags: false };
    this.document = parseDocument(text, { ...options, lineCounter: this.lines, logLevel: 'error' });
    this.checkText(text);
    this.throwIfFaulty();
    this.checkNodes();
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
    const own = node.items.find((pair) => isScalar(pair.key) && String(pair.key.value) === key);
    if (own) return at(own.key, own.value);
    return node.items
      .filter((pair) => isScalar(pair.key) && pair.key.source === '<<')
      .flatMap((pair) => (isSeq(pair.value) ? pair.value.items : [pair.value]))
      .map((merged) => this.child(merged, key))
      .find(Boolean);
  }

  private checkText(text: string): void {
    // ERB breaks the syntax around it, so it is looked for first. In a comment it does no harm.
    const code = text.replace(/"[^"\n]*"|'[^'\n]*'|((?<=^|\s)#.*)/gm, (all, comment) =>
      comment ? ' '.repeat(all.length) : all,
    );
    for (const { index } of code.matchAll(/<%.*/g)) {
      this.reportAt(
        index,
        "ERB (<% %>) is not evaluated; write the value itself, or compute it in the module's options",
      );
    }
    this.throwIfFaulty();

    // Later errors mostly follow from the first.
    const [error] = [...this.document.errors, ...this.document.warnings];
    if (!error) return;
    const line = text.split('\n')[this.lines.linePos(error.pos[0]).line - 1] ?? '';
    const bareStar = /[:,[-] ?\*(?![a-z_])/i.test(line);
    this.reportAt(
      error.pos[0],
      bareStar ? "a value that starts with '*' needs quotes around it" : explainSyntax(error),
    );
  }

  private checkNodes(): void {
    const anchors = new Set<string>();
    let aliases = 0;
    const refuse = (node: Node, message: string): void => this.reportAt(node.range?.[0] ?? 0, message);
    visit(this.document, {
      Node: (_, node) => {
        if (isAlias(node)) {
          if (++aliases === MAX_ALIASES + 1) refuse(node, `more than ${MAX_ALIASES} aliases; write the values out`);
          if (!anchors.has(node.source))
            refuse(node, `no &${node.source} comes before; quote text that starts with '*'`);
        } else if (node.anchor) anchors.add(node.anchor);

        if (isScalar(node) && /^-?\d+$/.test(node.source ?? '') && Math.abs(Number(node.value)) > 2 ** 53 - 1) {
          if (typeof node.value === 'number') refuse(node, 'this number is too long to keep exactly; put it in quotes');
        }
        const keys = new Set<string | undefined>();
        for (const { key } of isMap(node) ? node.items : []) {
          if (!isScalar(key) || key.source === '<<') continue;
          if (keys.has(key.source)) refuse(key, `'${key.source}' is given twice; keep one`);
          keys.add(key.source);
        }
      },
    });
  }

  private toData(): Mapping {
    try {
      const data: unknown = this.document.toJS({ maxAliasCount: 10 * MAX_ALIASES }) ?? {};
      if (isMapping(data)) return data;
      this.reportAt(0, "expected lines of 'key: value' at the top level");
    } catch (error) {
      this.reportAt(0, `its aliases cannot be expanded (${(error as Error).message}); write the values out`);
    }
    throw this.failure();
  }
}
