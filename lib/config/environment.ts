import { z } from 'zod';
import { validate } from '../jobs/validation.js';
import { adaptiveFields, type CheckedOptions, optionFields, retentionFields } from './options-schema.js';
import { numeric, onOrOff } from './text-values.js';

// Not strict: Kubernetes sets SOLID_QUEUE_PORT and the like for any service named solid-queue.
const variablesSchema = z
  .object({
    SOLID_QUEUE_SCHEMA: optionFields.schema,
    SOLID_QUEUE_MIGRATE: onOrOff,
    SOLID_QUEUE_WAKE_UP_ADAPTER: optionFields.wakeUpAdapter,
    SOLID_QUEUE_REDIS_URL: optionFields.redisUrl,
    SOLID_QUEUE_LISTEN_URL: optionFields.listenUrl,
    SOLID_QUEUE_POLLING_INTERVAL: numeric(optionFields.pollingInterval),
    SOLID_QUEUE_ADAPTIVE_POLLING: onOrOff,
    SOLID_QUEUE_ADAPTIVE_POLLING_MIN_INTERVAL: numeric(adaptiveFields.minInterval),
    SOLID_QUEUE_ADAPTIVE_POLLING_MAX_INTERVAL: numeric(adaptiveFields.maxInterval),
    SOLID_QUEUE_ADAPTIVE_POLLING_BACKOFF_FACTOR: numeric(adaptiveFields.backoffFactor),
    SOLID_QUEUE_ADAPTIVE_POLLING_SPEEDUP_FACTOR: numeric(adaptiveFields.speedupFactor),
    SOLID_QUEUE_ADAPTIVE_POLLING_WINDOW_SIZE: numeric(adaptiveFields.windowSize),
    SOLID_QUEUE_WORKERS: onOrOff,
    SOLID_QUEUE_AUTO_START: onOrOff,
    SOLID_QUEUE_CONFIG: optionFields.configFile,
    SOLID_QUEUE_RECURRING_SCHEDULE: optionFields.configFile,
    SOLID_QUEUE_SKIP_RECURRING: onOrOff,
    SOLID_QUEUE_HEARTBEAT_INTERVAL: numeric(optionFields.heartbeatInterval),
    SOLID_QUEUE_ALIVE_THRESHOLD: numeric(optionFields.aliveThreshold),
    SOLID_QUEUE_SHUTDOWN_TIMEOUT: numeric(optionFields.shutdownTimeout),
    SOLID_QUEUE_RETENTION_COMPLETED: numeric(retentionFields.completed),
    SOLID_QUEUE_RETENTION_FAILED: numeric(retentionFields.failed),
    SOLID_QUEUE_RETENTION_CANCELLED: numeric(retentionFields.cancelled),
    SOLID_QUEUE_MAX_PAYLOAD_BYTES: numeric(optionFields.maxPayloadBytes),
  })
  .partial();

/** Drops undefined members, so that spreading the result overrides only what was given. */
export function given<T extends object>(values: T): T {
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined)) as T;
}

function givenIfAny<T extends object>(values: T): T | undefined {
  return Object.values(values).some((value) => value !== undefined) ? given(values) : undefined;
}

/** The options that the `SOLID_QUEUE_*` variables set. An empty variable counts as unset. */
export function readEnvironment(env: NodeJS.ProcessEnv): CheckedOptions {
  const texts = Object.keys(variablesSchema.shape).map((name) => [name, env[name]?.trim() || undefined]);
  const set = validate(variablesSchema, Object.fromEntries(texts), 'environment variables');
  const tuning = givenIfAny({
    minInterval: set.SOLID_QUEUE_ADAPTIVE_POLLING_MIN_INTERVAL,
    maxInterval: set.SOLID_QUEUE_ADAPTIVE_POLLING_MAX_INTERVAL,
    backoffFactor: set.SOLID_QUEUE_ADAPTIVE_POLLING_BACKOFF_FACTOR,
    speedupFactor: set.SOLID_QUEUE_ADAPTIVE_POLLING_SPEEDUP_FACTOR,
    windowSize: set.SOLID_QUEUE_ADAPTIVE_POLLING_WINDOW_SIZE,
  });
  return given<CheckedOptions>({
    schema: set.SOLID_QUEUE_SCHEMA,
    migrate: set.SOLID_QUEUE_MIGRATE,
    wakeUpAdapter: set.SOLID_QUEUE_WAKE_UP_ADAPTER,
    redisUrl: set.SOLID_QUEUE_REDIS_URL,
    listenUrl: set.SOLID_QUEUE_LISTEN_URL,
    pollingInterval: set.SOLID_QUEUE_POLLING_INTERVAL,
    adaptivePolling: set.SOLID_QUEUE_ADAPTIVE_POLLING === false ? false : (tuning ?? set.SOLID_QUEUE_ADAPTIVE_POLLING),
    workers: set.SOLID_QUEUE_WORKERS === false ? false : undefined,
    autoStart: set.SOLID_QUEUE_AUTO_START,
    configFile: set.SOLID_QUEUE_CONFIG,
    recurring: set.SOLID_QUEUE_SKIP_RECURRING ? false : set.SOLID_QUEUE_RECURRING_SCHEDULE,
    heartbeatInterval: set.SOLID_QUEUE_HEARTBEAT_INTERVAL,
    aliveThreshold: set.SOLID_QUEUE_ALIVE_THRESHOLD,
    shutdownTimeout: set.SOLID_QUEUE_SHUTDOWN_TIMEOUT,
    retention: givenIfAny({
      completed: set.SOLID_QUEUE_RETENTION_COMPLETED,
      failed: set.SOLID_QUEUE_RETENTION_FAILED,
      cancelled: set.SOLID_QUEUE_RETENTION_CANCELLED,
    }),
    maxPayloadBytes: set.SOLID_QUEUE_MAX_PAYLOAD_BYTES,
  });
}
