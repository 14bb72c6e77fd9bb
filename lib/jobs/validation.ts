import { z } from 'zod';
import { findProblems, showPath, type Problem } from './problems.js';

const MAX_LISTED_PROBLEMS = 50;

/** Options, a name or a file that cannot be used. The message names each bad path and what is accepted there. */
export class InvalidOptionsError extends Error {
  override readonly name = 'InvalidOptionsError';
}

/** One error for all that is wrong with `subject`, such as "job options". */
export function invalid(subject: string, problems: Problem[]): InvalidOptionsError {
  const lines = problems
    .slice(0, MAX_LISTED_PROBLEMS)
    .map(({ path, message }) => (path.length > 0 ? `${showPath(path)}: ${message}` : message));
  if (problems.length > lines.length) lines.push(`and ${problems.length - lines.length} more`);
  const list = lines.length === 1 ? ` ${lines[0]}` : lines.map((line) => `\n  - ${line}`).join('');
  return new InvalidOptionsError(`Invalid ${subject}:${list}`);
}

/** Parses `value`, or throws "Invalid <subject>: …". Objects in `schema` are `z.strictObject`s, so that typos throw. */
export function validate<T>(schema: z.ZodType<T>, value: unknown, subject: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw invalid(subject, findProblems(schema, value));
}

// With the u flag, \p{Cs} matches only a surrogate that has no partner.
const NAME = /^[^\p{Cc}\p{Cs}]{1,200}$/u;
const QUEUE_NAME = /^(?!:)[^*\p{Cc}\p{Cs}]{1,200}$/u;
const NAME_RULE = 'a name of 1 to 200 characters, with no control characters or lone surrogates';
const QUEUE_NAME_RULE = `${NAME_RULE}, no '*' and no leading ':'`;

export const nameSchema = z.string(NAME_RULE).regex(NAME, NAME_RULE);

/** In a worker's queues '*' is a wildcard, and signals that start with ':' are our own. */
export const queueNameSchema = z.string(QUEUE_NAME_RULE).regex(QUEUE_NAME, QUEUE_NAME_RULE);

/** `what` completes "Invalid …", as in "job name". */
export function checkName(value: unknown, what: string): string {
  return typeof value === 'string' && NAME.test(value) ? value : validate(nameSchema, value, what);
}

export function checkQueueName(value: unknown, what: string = 'queue name'): string {
  return typeof value === 'string' && QUEUE_NAME.test(value) ? value : validate(queueNameSchema, value, what);
}
