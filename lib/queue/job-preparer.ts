import { isDeepStrictEqual } from 'node:util';
import type { Settings } from '../config/settings.js';
import type { EnqueuingJob } from '../jobs/hooks.js';
import { applySchema, isJobDefinition, type JobDefinition, optionsFor } from '../jobs/job-definition.js';
import { type CheckedJobOptions, type JobOptions, jobOptionsSchema, mergeJobOptions } from '../jobs/job-options.js';
import { encodePolicy, isPlain, type JobPolicy, toPolicy } from '../jobs/job-policy.js';
import { decodeJson, encodeJson } from '../jobs/json.js';
import { checkName, InvalidOptionsError, validate } from '../jobs/validation.js';
import type { NewJob } from '../storage/stored-job.js';

const MAX_METADATA_BYTES = 16_384;

/** What a job's options come to. */
type Terms = Omit<NewJob, 'id' | 'queue' | 'name' | 'data'>;

/** Checks and encodes jobs, so that nothing invalid reaches the database. */
export class JobPreparer {
  private readonly moduleDefaults: CheckedJobOptions;
  private readonly queueDefaults = new Map<string, CheckedJobOptions>();
  /** Most jobs have no options of their own, and so share their queue's terms. */
  private readonly sharedTerms = new WeakMap<CheckedJobOptions, Terms>();

  constructor(readonly settings: Pick<Settings, 'defaultJobOptions' | 'hooks' | 'maxPayloadBytes'>) {
    this.moduleDefaults = validate(jobOptionsSchema, settings.defaultJobOptions, 'defaultJobOptions');
  }

  setQueueDefaults(queue: string, options: JobOptions): void {
    const merged = mergeJobOptions(
      this.moduleDefaults,
      validate(jobOptionsSchema, options, `defaultJobOptions of queue "${queue}"`),
    );
    if (!isDeepStrictEqual(this.queueDefaults.get(queue) ?? merged, merged)) {
      throw new InvalidOptionsError(
        `Queue "${queue}" is registered twice with different defaultJobOptions. Give them once.`,
      );
    }
    this.queueDefaults.set(queue, merged);
  }

  /** Synchronous unless a schema or a hook has to run. `extra` is what the queue itself adds to the job's policy. */
  prepare(
    queue: string,
    job: string | JobDefinition,
    data: unknown,
    options?: JobOptions,
    extra?: JobPolicy,
  ): NewJob | Promise<NewJob> {
    const definition = isJobDefinition(job) ? job : undefined;
    const name = definition?.name ?? checkName(job, 'job name');
    if (definition && definition.queue !== queue) {
      throw new InvalidOptionsError(
        `Job "${name}" is defined for queue "${definition.queue}", so it cannot be added to queue "${queue}".`,
      );
    }
    const own = options === undefined ? undefined : validate(jobOptionsSchema, options, `options of job "${name}"`);
    const text = encodeJson(data, 'data', this.settings.maxPayloadBytes, 'maxPayloadBytes');

    const withOptions = (checkedData: unknown): NewJob | Promise<NewJob> => {
      let merged = this.queueDefaults.get(queue) ?? this.moduleDefaults;
      if (definition) merged = mergeJobOptions(merged, optionsFor(definition, checkedData));
      if (own) merged = mergeJobOptions(merged, own);
      const build = (final: CheckedJobOptions): NewJob => {
        const { priority, policy, policyText, delay, runAt } = this.termsOf(queue, name, final, extra);
        return { queue, name, priority, data: text, policy, policyText, delay, runAt };
      };
      return this.settings.hooks.onEnqueue
        ? this.runHook({ queue, name, data, metadata: { ...merged.metadata } }, merged).then(build)
        : build(merged);
    };
    // The schema sees what the handler's side will see: the data after JSON.
    return definition?.schema
      ? applySchema(definition.schema, name, decodeJson(text)).then(withOptions)
      : withOptions(data);
  }

  private async runHook(job: EnqueuingJob, options: CheckedJobOptions): Promise<CheckedJobOptions> {
    await this.settings.hooks.onEnqueue!(job);
    return { ...options, metadata: Object.keys(job.metadata ?? {}).length > 0 ? job.metadata : undefined };
  }

  private termsOf(queue: string, name: string, options: CheckedJobOptions, extra: JobPolicy | undefined): Terms {
    const shared = extra ? undefined : this.sharedTerms.get(options);
    if (shared) return shared;
    encodeJson(options.metadata, 'metadata', MAX_METADATA_BYTES);
    const policy = Object.assign(toPolicy(queue, name, options), extra);
    const debounce = options.unique?.debounce;
    const terms = {
      priority: options.priority ?? 0,
      policy,
      policyText: encodePolicy(policy),
      delay: Math.max(options.delay ?? 0, debounce ? Math.min(debounce.delay, debounce.maxWait ?? Infinity) : 0),
      runAt: options.runAt?.getTime() ?? null,
    };
    const isDefaults = options === (this.queueDefaults.get(queue) ?? this.moduleDefaults);
    if (isDefaults && !extra && isPlain(policy)) this.sharedTerms.set(options, terms);
    return terms;
  }
}
