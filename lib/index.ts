export {
  type RegisterQueueOptions,
  type SolidQueueAsyncOptions,
  SolidQueueModule,
  type SolidQueueOptionsFactory,
} from './solid-queue.module.js';
export { SolidQueue } from './solid-queue.service.js';
export { type HealthOptions, SolidQueueHealthIndicator } from './health/solid-queue.health.js';

export type { AdaptivePollingOptions, RetentionOptions, SolidQueueOptions, WorkerOptions } from './config/options.js';
export type { DeclaredTask, RecurringTask } from './config/recurring-task.js';
export { solidQueueConfig } from './config/solid-queue.config.js';

export {
  getQueueToken,
  InjectQueue,
  JOB_REF,
  OnJobEvent,
  Process,
  Processor,
  type ProcessorOptions,
  Recurring,
  type RecurringOptions,
} from './processors/decorators.js';
export { type BulkJob, Queue } from './queue/queue.js';
export type { Batch } from './batches/batch.js';
export type { BatchCallback, BatchOptions } from './batches/batches.js';
export type { BatchRecord } from './storage/batch-store.js';
export type { RecurringInfo } from './recurring/recurring-tasks.js';
export type { BulkOptions, JobPage, ListOptions } from './admin/job-admin.js';
export type {
  BatchPage,
  FailureGroup,
  Failures,
  Insights,
  ProcessActivity,
  ThroughputPoint,
  UnhandledJobs,
} from './admin/insights.js';
export type { WaitOptions } from './admin/job-waiter.js';
export type { ProcessStats, QueueStats, SolidQueueStats, StatsOptions } from './admin/stats.js';

export type { Duration } from './jobs/duration.js';
export {
  ClaimLostError,
  InvalidPayloadError,
  JobCancelledError,
  JobFailedError,
  JobNotFoundError,
  JobSnoozedError,
  JobTimeoutError,
  UnrecoverableError,
} from './jobs/errors.js';
export type { JobEvent, JobEventName, SolidQueueEventMap, SolidQueueEvents } from './jobs/events.js';
export type { EnqueuingJob, SolidQueueHooks } from './jobs/hooks.js';
export { defineJob, type InputOf, type JobDefinition, type JobOf } from './jobs/job-definition.js';
export type {
  AddOptions,
  BackoffOptions,
  ConcurrencyLimitOptions,
  JobOptions,
  Metadata,
  RateLimitOptions,
  TransactionOptions,
  UniqueOptions,
} from './jobs/job-options.js';
export type { AddResult, BlockedBy, JobCounts, JobError, JobFilter, JobRecord, JobState } from './jobs/job-record.js';
export { Job } from './jobs/job.js';
export type { Jsonified } from './jobs/json.js';
export { InvalidOptionsError } from './jobs/validation.js';
export { DeadlineError } from './support/deadline.js';

export { InProcessWakeUp } from './wake-up/in-process-wake-up.js';
export { PostgresWakeUp, type PostgresWakeUpOptions } from './wake-up/postgres-wake-up.js';
export { RedisWakeUp, type RedisWakeUpOptions } from './wake-up/redis-wake-up.js';
export type { WakeUpAdapter, WakeUpCapability, WakeUpListener } from './wake-up/wake-up-adapter.js';
export { WakeUpSelector } from './wake-up/wake-up-selector.js';
export type { PollingFigures } from './worker/adaptive-scheduler.js';
export type { WorkerStats } from './worker/worker.js';
