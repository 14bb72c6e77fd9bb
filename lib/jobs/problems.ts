import { z } from 'zod';

/** One thing wrong with a value, in words that need only its path in front. */
export interface Problem {
  path: PropertyKey[];
  message: string;
}

const BULLMQ_NAMES = new Map(
  Object.entries({
    jobId: 'use the job option unique: { key }',
    deduplication: 'use the job option unique: { key }',
    debounce: 'use the job option unique: { key, debounce: { delay } }',
    removeOnComplete: 'use the module option retention: { completed }',
    removeOnFail: 'use the module option retention: { failed }',
    limiter: 'use the job option rateLimit: { key, max, per }',
    group: 'use the job option concurrencyLimit: { key, max }',
    repeat: 'use the module option recurring, @Recurring() or SolidQueue.upsertRecurring()',
    pattern: 'use schedule, in a recurring task',
    tz: 'use timeZone, in a recurring task',
    connection: 'jobs live in the database, so use the module option dataSource (redisUrl only carries wake-ups)',
    prefix: 'use the module option schema',
    lifo: 'use the job option priority (lower runs first)',
    parent: 'use SolidQueue.batch() with onSuccess',
    opts: 'use options',
    sizeLimit: 'use the module option maxPayloadBytes',
    autorun: 'use the module option autoStart',
    lockDuration: 'use the module option aliveThreshold',
    stalledInterval: 'use the module options heartbeatInterval and aliveThreshold',
    drainDelay: 'use the module option pollingInterval',
  }),
);

/** Values under these keys are users' data or secrets: only their type is ever shown. */
const PRIVATE_KEY = /^(data|args|metadata|result|key|dataSource|basicAuth)$|password/i;
const MAX_SHOWN_LENGTH = 80;

const shorten = (text: string): string =>
  text.length > MAX_SHOWN_LENGTH ? `${text.slice(0, MAX_SHOWN_LENGTH)}… (${text.length} characters)` : text;

const quote = (text: string): string => `'${JSON.stringify(shorten(text)).slice(1, -1)}'`;

function showValue(value: unknown, path: PropertyKey[]): string {
  if (value === undefined) return 'nothing';
  if (value === null) return 'null';
  if (value === '') return "''";
  if (Array.isArray(value)) return value.length === 0 ? 'an empty list' : 'a list';
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? 'an invalid Date' : 'a Date';
  if (typeof value === 'object') return 'an object';
  if (typeof value === 'function' || path.some((key) => PRIVATE_KEY.test(String(key)))) return `a ${typeof value}`;
  if (typeof value !== 'string') return typeof value === 'bigint' ? `${value}n` : String(value);
  // A URL that does not parse may hold its password anywhere, so only the scheme is safe to show.
  const scheme = /^\s*[a-z][a-z\d+.-]*:\/\//i.exec(value)?.[0];
  if (scheme) return quote(`${scheme}…`);
  return /url$/i.test(String(path.at(-1))) || /:\/\/|password=/i.test(value) ? 'a string' : quote(value);
}

/** `workers[0].queues`, as one would write it in code. */
export function showPath(path: PropertyKey[]): string {
  const step = (key: PropertyKey): string => {
    if (typeof key !== 'string') return `[${String(key)}]`;
    return /^[\w$-]+$/.test(key) ? `.${shorten(key)}` : `[${quote(key)}]`;
  };
  return path.map(step).join('').replace(/^\./, '');
}

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) {
      next.push(Math.min(next[j]! + 1, row[j + 1]! + 1, row[j]! + (a[i] === b[j] ? 0 : 1)));
    }
    row = next;
  }
  return row[b.length]!;
}

/** The known name that `given` is most likely a slip for, if any. */
export function closestName(given: string, known: readonly string[]): string | undefined {
  const plain = (name: string): string => name.slice(0, MAX_SHOWN_LENGTH).toLowerCase().replace(/[_-]/g, '');
  const [best] = known
    .map((name) => ({ name, distance: editDistance(plain(given), plain(name)) }))
    .sort((a, b) => a.distance - b.distance);
  return best && best.distance <= (given.length > 4 ? 2 : 1) ? best.name : undefined;
}

function explainUnknownKey(key: string, known: string[]): string {
  const ours = BULLMQ_NAMES.get(key);
  if (ours) return `this is BullMQ's option; ${ours}`;
  const closest = closestName(key, known);
  return closest ? `unknown option; did you mean '${closest}'?` : `unknown option; accepted: ${known.join(', ')}`;
}

const TYPE_NAMES: Record<string, string> = {
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'an object',
  record: 'an object',
  date: 'a valid Date',
};

/** Words for what a schema accepts, where it has no message of its own. For unknown keys, the known ones. */
function sayAccepted(issue: z.core.$ZodRawIssue): string | undefined {
  const counted = (origin: string): string => ({ string: ' character(s)', array: ' item(s)' })[origin] ?? '';
  switch (issue.code) {
    case 'invalid_type':
      if (issue.inst instanceof z.ZodObject) return `an object: { ${Object.keys(issue.inst.shape).join(', ')} }`;
      return TYPE_NAMES[issue.expected] ?? `a ${issue.expected}`;
    case 'invalid_value':
      return issue.values.map((value) => showValue(value, [])).join(' or ');
    case 'too_small':
      return `${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}${counted(issue.origin)}`;
    case 'too_big':
      return `${issue.inclusive ? 'at most' : 'less than'} ${issue.maximum}${counted(issue.origin)}`;
    case 'unrecognized_keys':
      return Object.keys((issue.inst as z.ZodObject).shape).join();
    default:
      return undefined;
  }
}

function explain(issue: z.core.$ZodIssue, parent: PropertyKey[], root: unknown): Problem[] {
  const path = [...parent, ...issue.path];
  if (issue.code === 'unrecognized_keys') {
    const known = issue.message.split(',');
    return issue.keys.map((key) => ({ path: [...path, key], message: explainUnknownKey(key, known) }));
  }
  if (issue.code === 'invalid_key') return [{ path, message: `not a valid key; expected ${issue.issues[0]?.message}` }];

  let accepted = issue.message;
  if (issue.code === 'invalid_union' && issue.errors.length > 0) {
    // A branch that got inside the value is the one that was meant.
    const isInside = (inner: z.core.$ZodIssue): boolean => inner.path.length > 0 || inner.code === 'unrecognized_keys';
    const meant = issue.errors.find((branch) => branch.some(isInside));
    if (meant) return meant.flatMap((inner) => explain(inner, path, root));
    const choices = issue.errors.map((branch) => branch[0]!.message);
    if (accepted === 'Invalid input') accepted = [...new Set(choices)].join('; or ');
  }
  const given = path.reduce((value, key) => (Object(value) as Record<PropertyKey, unknown>)[key], root);
  return [{ path, message: `got ${showValue(given, path)}; expected ${accepted}` }];
}

/**
 * Everything that `schema` finds wrong with `value`. A schema's own message completes "expected …".
 * Slow, so call it once a plain parse has failed.
 */
export function findProblems(schema: z.ZodType, value: unknown): Problem[] {
  const issues = schema.safeParse(value, { error: sayAccepted }).error?.issues ?? [];
  return issues.flatMap((issue) => explain(issue, [], value));
}
