import { InvalidPayloadError } from './errors.js';

/** `T` as it arrives after JSON. */
export type Jsonified<T> = unknown extends T
  ? T
  : T extends { toJSON(): infer Json }
    ? Json
    : T extends string | number | boolean
      ? T
      : T extends object
        ? { [Key in keyof T]: Jsonified<T[Key]> }
        : T;

const MAX_DEPTH = 200;

/** Carries the path out of the walk, so that valid data never pays for building one. */
class Refusal {
  readonly path: (string | number)[] = [];
  constructor(readonly found: string) {}
}

/** Finds what `JSON.stringify` would silently lose or change. */
class FidelityCheck {
  private readonly ancestors: object[] = [];
  /** Never more than the encoded size; it stops the walk early on huge or much-shared data. */
  leastBytes = 0;

  constructor(private readonly maxBytes: number) {}

  visit(value: unknown): Refusal | undefined {
    this.leastBytes += typeof value === 'string' ? value.length : 1;
    switch (typeof value) {
      case 'string':
      case 'boolean':
        return undefined;
      case 'number':
        return Number.isFinite(value) ? undefined : new Refusal(String(value));
      case 'object':
        return value === null || this.leastBytes > this.maxBytes ? undefined : this.visitObject(value);
      default:
        return new Refusal(value === undefined ? 'undefined' : `a ${typeof value}`);
    }
  }

  private visitObject(value: object): Refusal | undefined {
    if (this.ancestors.includes(value)) return new Refusal('a circular reference');
    if (this.ancestors.length === MAX_DEPTH) return new Refusal(`nested more than ${MAX_DEPTH} levels deep`);
    this.ancestors.push(value);
    const refusal = Array.isArray(value) ? this.visitArray(value) : this.visitInstance(value);
    this.ancestors.pop();
    return refusal;
  }

  private visitArray(items: unknown[]): Refusal | undefined {
    for (let index = 0; index < items.length && this.leastBytes <= this.maxBytes; index++) {
      const refusal = this.visit(items[index]);
      if (refusal) return at(index, refusal);
    }
    return undefined;
  }

  private visitInstance(value: object): Refusal | undefined {
    if (Object.getPrototypeOf(value) === Object.prototype && !('toJSON' in value)) return this.visitMembers(value);
    // The tag, unlike `instanceof`, also recognises values from another realm, as under Jest.
    const tag = Object.prototype.toString.call(value);
    if (tag === '[object Date]' && Number.isNaN(Number(value))) return new Refusal('an invalid Date');
    if (ArrayBuffer.isView(value)) return new Refusal(`binary data (${value.constructor.name})`);
    const { toJSON } = value as { toJSON?: unknown };
    if (typeof toJSON === 'function') return this.visit(toJSON.call(value));
    return tag === '[object Object]' ? this.visitMembers(value) : new Refusal(`a ${tag.slice(8, -1)}`);
  }

  private visitMembers(value: object): Refusal | undefined {
    for (const key of Object.keys(value)) {
      const member = (value as Record<string, unknown>)[key];
      // An undefined property reads the same once it is left out.
      const refusal = member === undefined ? undefined : this.visit(member);
      if (refusal) return at(key, refusal);
    }
    return undefined;
  }
}

function at(step: string | number, refusal: Refusal): Refusal {
  refusal.path.unshift(step);
  return refusal;
}

function formatPath(root: string, path: (string | number)[]): string {
  const steps = path.map((step) =>
    /^[A-Za-z_$][\w$]*$/.test(String(step)) ? `.${step}` : `[${JSON.stringify(step)}]`,
  );
  return root + (steps.length > 12 ? `${steps.slice(0, 12).join('')}…` : steps.join(''));
}

/** Encodes `value`, or throws naming the path under `root` that JSON cannot carry. Undefined is the empty text. */
export function encodeJson(value: unknown, root: string, maxBytes: number, limitName: string = 'the limit'): string {
  if (value === undefined) return '';
  const check = new FidelityCheck(maxBytes);
  const refusal = check.visit(value);
  if (refusal) {
    const path = formatPath(root, refusal.path);
    throw new InvalidPayloadError(`${path} is ${refusal.found}, which JSON cannot carry. Convert it to plain data.`);
  }
  const text = check.leastBytes > maxBytes ? undefined : JSON.stringify(value);
  // A UTF-16 unit takes at most three bytes, so most texts need no counting.
  if (text !== undefined && (text.length * 3 <= maxBytes || Buffer.byteLength(text) <= maxBytes)) return text;
  const size = text === undefined ? `at least ${check.leastBytes}` : Buffer.byteLength(text);
  throw new InvalidPayloadError(
    `${root} is too large: ${size} bytes, over ${limitName} of ${maxBytes} bytes. Store it elsewhere and pass a reference.`,
  );
}

export function decodeJson(text: string | null): unknown {
  return text ? JSON.parse(text) : undefined;
}
