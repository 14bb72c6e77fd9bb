import { type Alias, type Document, isAlias, isMap, isScalar, type Node, type Scalar, visit, type YAMLMap } from 'yaml';

export const MAX_BYTES = 2 * 1024 * 1024;
const MAX_ALIASES = 1000;

interface YamlFault {
  offset: number;
  message: string;
}

const faultAt = (node: Node, message: string): YamlFault => ({ offset: node.range![0], message });

function findErb(text: string): YamlFault[] {
  // In a comment it does no harm.
  const uncommented = text.replace(/"[^"\n]*"|'[^'\n]*'|((?<=^|\s)#.*)/gm, (all, comment) =>
    comment ? ' '.repeat(all.length) : all,
  );
  const message = "ERB (<% %>) is not evaluated; write the value itself, or compute it in the module's options";
  return [...uncommented.matchAll(/<%.*/g)].map(({ index }) => ({ offset: index, message }));
}

const SYNTAX_CURES: Record<string, string> = {
  MULTIPLE_DOCS: "a second document starts here; remove the '---' and merge the two",
  TAG_RESOLVE_FAILED: 'tags are not evaluated; write a plain value',
  TAB_AS_INDENT: 'a tab indents this line; use spaces',
};

/** Only the first, since the rest mostly follow from it. */
function findSyntaxError(text: string, document: Document): YamlFault[] {
  const error = document.errors[0] ?? document.warnings[0];
  if (!error) return [];
  const [offset] = error.pos;
  const [line = ''] = text.slice(text.slice(0, offset).lastIndexOf('\n') + 1).split('\n', 1);
  if (line.startsWith('```')) return [{ offset, message: 'this is a Markdown fence; remove it' }];
  if (/[:,[-] ?\*(?![a-z_])/i.test(line))
    return [{ offset, message: "a value that starts with '*' needs quotes around it" }];
  return [{ offset, message: SYNTAX_CURES[error.code] ?? `${error.message}; check the indents and quotes` }];
}

/** Adds up the text that aliases stand for, which can be exponential in the file's size. */
class AliasBudget {
  readonly anchors = new Map<string, Node>();
  private readonly uses: { offset: number; size: number }[] = [];
  private total = 0;

  spend(alias: Alias): string | undefined {
    const target = this.anchors.get(alias.source);
    if (!target) return `no &${alias.source} comes before; quote text that starts with '*'`;
    const [start, end] = target.range!;
    const [offset] = alias.range!;
    if (offset < end) return `&${alias.source} contains itself; write the values out`;

    const within = this.uses.filter((use) => use.offset >= start && use.offset < end);
    const size = within.reduce((sum, use) => sum + use.size, end - start);
    this.total += size;
    if (this.uses.push({ offset, size }) > MAX_ALIASES) return `more than ${MAX_ALIASES} aliases; write the values out`;
    return this.total > MAX_BYTES ? `aliases repeat more than ${MAX_BYTES} characters; make them smaller` : undefined;
  }
}

function findRepeatedKeys(map: YAMLMap): YamlFault[] {
  const seen = new Set<string | undefined>();
  return map.items.flatMap(({ key }) => {
    if (!isScalar(key) || key.source === '<<') return [];
    if (seen.has(key.source)) return faultAt(key, `'${key.source}' is given twice; keep one`);
    seen.add(key.source);
    return [];
  });
}

function isRounded({ value, source = '' }: Scalar): boolean {
  return typeof value === 'number' && /^[+-]?\d+$/.test(source) && !Number.isSafeInteger(value);
}

function findBadNodes(document: Document): YamlFault[] {
  const faults: YamlFault[][] = [];
  const budget = new AliasBudget();
  visit(document, {
    Node: (_, node) => {
      if (isMap(node)) faults.push(findRepeatedKeys(node));
      if (isScalar(node) && isRounded(node))
        faults.push([faultAt(node, 'this number is too long to keep exactly; put it in quotes')]);
      if (node.anchor) budget.anchors.set(node.anchor, node);
      const refusal = isAlias(node) && budget.spend(node);
      if (!refusal) return undefined;
      faults.push([faultAt(node, refusal)]);
      return visit.BREAK;
    },
  });
  return faults.flat();
}

/** What keeps a document from being read faithfully as plain data. ERB comes first, as it breaks the syntax around it. */
export function findYamlFaults(text: string, document: Document): YamlFault[] {
  const early = [findErb(text), findSyntaxError(text, document)].find((faults) => faults.length > 0);
  return early ?? findBadNodes(document);
}
