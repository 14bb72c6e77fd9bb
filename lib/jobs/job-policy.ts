import { hash } from 'node:crypto';
import type { Backoff } from './backoff.js';
import type { CheckedJobOptions, Metadata } from './job-options.js';

/** A key as it is stored: `hash` identifies it with its scope, and the rest is for people to read. */
interface ScopedKey {
  hash: string;
  key: string;
  group?: string;
}

export interface UniquePolicy extends ScopedKey {
  while: 'pending' | 'unfinished';
  debounce?: { delay: number; maxWait?: number };
}

export interface LimitPolicy extends ScopedKey {
  max: number;
  ordered?: boolean;
  holdOnFailure?: boolean;
}

export interface RatePolicy extends LimitPolicy {
  per: number;
}

/** Everything stored with a job beside its data, as JSON. Defaults are left out, so a plain job stores none of it. */
export interface JobPolicy {
  attempts?: number;
  backoff?: Backoff;
  timeout?: number;
  metadata?: Metadata;
  unique?: UniquePolicy;
  concurrency?: LimitPolicy;
  rate?: RatePolicy;
  /** The batch that the job is a member of. */
  batch?: number;
  /** The batch that the job is a callback of. */
  callbackOf?: number;
  scheduledFor?: number;
  /** The enqueue span's W3C trace context. */
  trace?: Record<string, string>;
}

const NO_POLICY: JobPolicy = Object.freeze({});

function digest(...parts: string[]): string {
  return hash('sha256', JSON.stringify(parts)).slice(0, 32);
}

export function toPolicy(queue: string, name: string, options: CheckedJobOptions): JobPolicy {
  const { attempts, backoff, timeout, metadata, unique, concurrencyLimit: limit, rateLimit: rate } = options;
  const scope = (kind: string, { key, group }: { key: string | number; group?: string }): ScopedKey => ({
    hash: group === undefined ? digest(kind, String(key), queue, name) : digest(kind, String(key), group),
    key: String(key),
    group,
  });
  return {
    attempts,
    backoff,
    timeout,
    metadata,
    unique: unique && { ...scope('unique', unique), while: unique.while ?? 'pending', debounce: unique.debounce },
    concurrency: limit && {
      ...scope('concurrency', limit),
      max: limit.max ?? 1,
      ordered: limit.ordered || undefined,
      holdOnFailure: (limit.ordered && limit.onFailure !== 'continue') || undefined,
    },
    rate: rate && { ...scope('rate', rate), max: rate.max, per: Math.ceil(rate.per) },
  };
}

export function encodePolicy(policy: JobPolicy): string | null {
  const text = JSON.stringify(policy);
  return text === '{}' ? null : text;
}

export function decodePolicy(text: string | null): JobPolicy {
  return text === null ? NO_POLICY : (JSON.parse(text) as JobPolicy);
}

/** The limit that a job meets first. Concurrency always comes before rate, so two jobs never hold each other's. */
export function firstLimit(policy: JobPolicy): LimitPolicy | undefined {
  return policy.concurrency ?? policy.rate;
}

/** The keys under which no other job may start until this job's handler has returned, whatever became of the job. */
export function lingeringKeys({ concurrency, unique }: JobPolicy): string[] {
  return [concurrency?.hash, unique?.while === 'unfinished' ? unique.hash : undefined].filter(
    (hash) => hash !== undefined,
  );
}

/** Whether the job is stored and completed with no key or batch to keep up, which the fast paths need. */
export function isPlain(policy: JobPolicy): boolean {
  return !policy.concurrency && !policy.rate && !policy.unique && !policy.batch;
}

/** What a filter's `key` is matched by, whatever the key's kind and scope. */
export function keyTag(key: string): string {
  return digest(key).slice(0, 16);
}

export function keyTags({ unique, concurrency, rate }: JobPolicy): string | null {
  return [unique, concurrency, rate].flatMap((scoped) => (scoped ? keyTag(scoped.key) : [])).join(' ') || null;
}
