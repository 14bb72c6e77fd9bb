export interface RedactContext {
  /** A recurring task's data is `'data'`. */
  field: 'data' | 'metadata' | 'progress' | 'result';
  queue: string;
  name: string;
}

export type Redact = boolean | readonly string[] | ((value: unknown, context: RedactContext) => unknown);

/** A value as indented JSON. */
export interface Payload {
  text: string;
  /** How many characters were left off its end. */
  omitted: number;
}

const REDACTED = '[redacted]';

/** The only way that a payload leaves the server. Null stands for one with nothing in it. */
export async function present(
  value: unknown,
  context: RedactContext,
  redact: Redact,
  maxLength: number,
): Promise<Payload | null> {
  if (value === undefined || value === null) return null;
  const text = await redactedJson(value, context, redact);
  return { text: text.slice(0, maxLength), omitted: Math.max(0, text.length - maxLength) };
}

async function redactedJson(value: unknown, context: RedactContext, redact: Redact): Promise<string> {
  const hidden = JSON.stringify(REDACTED);
  if (redact === true) return hidden;
  if (typeof redact !== 'function') {
    const keys = new Set((redact || []).map(looseName));
    return JSON.stringify(
      value,
      keys.size > 0 ? (key, item) => (keys.has(looseName(key)) ? REDACTED : item) : undefined,
      2,
    );
  }
  try {
    return JSON.stringify(await redact(value, context), null, 2) ?? hidden;
  } catch {
    // A function that did not expect this shape shows nothing, not even its error, which may quote the value.
    return hidden;
  }
}

/** `apiKey`, `api_key` and `API-KEY` are one name. */
const looseName = (key: string): string => key.replace(/[-_]/g, '').toLowerCase();

export const shorten = (text: string, maxLength: number): string =>
  text.length > maxLength ? `${text.slice(0, maxLength)}…` : text;
