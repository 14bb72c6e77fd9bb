import type { StandardSchemaV1 } from '@standard-schema/spec';
import { InvalidPayloadError } from './errors.js';
import { type CheckedJobOptions, type JobOptions, jobOptionsSchema } from './job-options.js';
import type { Job } from './job.js';
import type { Jsonified } from './json.js';
import { checkName, checkQueueName, validate } from './validation.js';

/** Job options whose keys may be functions of the data. */
export type DefinitionOptions<Data> = JobOptions<string | number | ((data: Data) => string | number)>;

declare const dataTypes: unique symbol;

/** One typed contract for the code that adds a job and the code that handles it. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- the bare name has to accept every definition
export interface JobDefinition<Input = any, Output = any> {
  readonly queue: string;
  readonly name: string;
  readonly schema: StandardSchemaV1 | undefined;
  readonly options: DefinitionOptions<never>;
  readonly [dataTypes]?: { input: Input; output: Output };
}

/** The job that a definition's handler receives. */
export type JobOf<Definition extends JobDefinition> =
  Definition extends JobDefinition<infer Input, infer Output> ? Job<Input, Output> : never;

/** The data that a definition's `add` takes. */
export type InputOf<Definition extends JobDefinition> = Definition extends JobDefinition<infer Input> ? Input : never;

interface Address {
  queue: string;
  name: string;
}

const KEYED_OPTIONS = ['unique', 'concurrencyLimit', 'rateLimit'] as const;

export function defineJob<Schema extends StandardSchemaV1>(
  definition: Address & { schema: Schema } & DefinitionOptions<StandardSchemaV1.InferOutput<Schema>>,
): JobDefinition<StandardSchemaV1.InferInput<Schema>, StandardSchemaV1.InferOutput<Schema>>;
export function defineJob<Data = unknown>(
  definition: Address & { schema?: undefined } & DefinitionOptions<Data>,
): JobDefinition<Data, Jsonified<Data>>;
export function defineJob(given: Address & { schema?: StandardSchemaV1 } & DefinitionOptions<never>): JobDefinition {
  const { queue, name, schema, ...options } = given;
  const definition = {
    queue: checkQueueName(queue, "defineJob's queue"),
    name: checkName(name, "defineJob's name"),
    schema,
    options,
  };
  if (schema !== undefined && typeof schema?.['~standard']?.validate !== 'function') {
    throw new TypeError(
      `The schema of job "${name}" is not a Standard Schema. Give one from Zod, Valibot, ArkType or the like.`,
    );
  }
  checkOptions(definition, () => 'a key');
  return Object.freeze(definition);
}

export function isJobDefinition(value: unknown): value is JobDefinition {
  return typeof value === 'object' && value !== null && 'queue' in value && 'name' in value && 'options' in value;
}

/** The definition's options for one job, with its key functions applied. */
export function optionsFor(definition: JobDefinition, data: unknown): CheckedJobOptions {
  return checkOptions(definition, (key) => key(data as never));
}

function checkOptions(
  { name, options }: JobDefinition,
  resolveKey: (key: (data: never) => unknown) => unknown,
): CheckedJobOptions {
  const resolved: Record<string, unknown> = { ...options };
  for (const option of KEYED_OPTIONS) {
    const key = options[option]?.key;
    if (typeof key === 'function') resolved[option] = { ...options[option], key: resolveKey(key) };
  }
  return validate(jobOptionsSchema, resolved, `options of job "${name}"`);
}

/** Checks data, as it is after JSON, against a schema, and returns the schema's output. */
export async function applySchema(schema: StandardSchemaV1, name: string, data: unknown): Promise<unknown> {
  const checked = await schema['~standard'].validate(data);
  if (!checked.issues) return checked.value;
  const problems = checked.issues.slice(0, 10).map(({ path = [], message }) => {
    const steps = path.map((step) => String(typeof step === 'object' ? step.key : step));
    return `${['data', ...steps].join('.')}: ${message}`;
  });
  throw new InvalidPayloadError(`The data of job "${name}" does not match its schema. ${problems.join('; ')}`);
}
