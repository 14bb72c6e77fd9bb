import {
  type Attributes,
  context,
  type Counter,
  createNoopMeter,
  type Histogram,
  type Meter,
  type Span,
  SpanKind,
  trace,
  type Tracer,
} from '@opentelemetry/api';
import { encodePolicy } from '../jobs/job-policy.js';
import type { AddResult } from '../jobs/job-record.js';
import type { NewJob } from '../storage/stored-job.js';
import { groupBy } from '../support/collections.js';
import { toCarrier } from './carrier.js';
import { findMeter, findTracer, noteFailure, operationAttributes, secondsHistogram } from './sdk.js';

/** The span and the metrics of each call that adds jobs. */
export class SendTelemetry {
  private readonly sent: Counter;
  private readonly duration: Histogram;

  private constructor(
    private readonly tracer: Tracer | undefined,
    meter: Meter,
  ) {
    this.sent = meter.createCounter('messaging.client.sent.messages', {
      description: 'Jobs that this process tried to add.',
      unit: '{message}',
    });
    this.duration = secondsHistogram(
      meter,
      'messaging.client.operation.duration',
      'How long a call took to store its jobs.',
    );
  }

  /** Undefined without an SDK. */
  static find(): SendTelemetry | undefined {
    const [tracer, meter] = [findTracer(), findMeter()];
    return tracer || meter ? new SendTelemetry(tracer, meter ?? createNoopMeter()) : undefined;
  }

  /** Calls `store` inside a span, with the jobs marked as that span's. */
  async observe<T extends AddResult[] | void>(
    jobs: readonly NewJob[],
    store: (jobs: readonly NewJob[]) => Promise<T>,
  ): Promise<T> {
    if (jobs.length === 0) return store(jobs);
    const byQueue = groupBy(jobs, ({ queue }) => queue);
    const queue = byQueue.size === 1 ? jobs[0]!.queue : undefined;
    const span = this.startSpan(queue, jobs);
    const startedAt = performance.now();
    let failure: Attributes | undefined;
    try {
      if (!span) return await store(jobs);
      const results = await context.with(
        trace.setSpan(context.active(), span),
        store,
        undefined,
        markedWith(span, jobs),
      );
      const only = results?.length === 1 ? results[0] : undefined;
      if (only) span.setAttributes({ 'messaging.message.id': only.id, 'solid_queue.job.duplicate': only.duplicate });
      return results;
    } catch (error) {
      failure = noteFailure(span, error);
      throw error;
    } finally {
      span?.end();
      this.duration.record((performance.now() - startedAt) / 1000, {
        ...operationAttributes('send', queue),
        ...failure,
      });
      for (const [name, { length }] of byQueue)
        this.sent.add(length, { ...operationAttributes('send', name), ...failure });
    }
  }

  private startSpan(queue: string | undefined, jobs: readonly NewJob[]): Span | undefined {
    const what =
      jobs.length === 1 ? { 'solid_queue.job.name': jobs[0]!.name } : { 'messaging.batch.message_count': jobs.length };
    return this.tracer?.startSpan(queue === undefined ? 'send' : `send ${queue}`, {
      kind: SpanKind.PRODUCER,
      attributes: { ...operationAttributes('send', queue), ...what },
    });
  }
}

/** Copies, since jobs share their policies. A span that is not sampled leaves nothing to link to, so it adds no bytes. */
function markedWith(span: Span, jobs: readonly NewJob[]): readonly NewJob[] {
  if (!span.isRecording()) return jobs;
  const carrier = toCarrier(span.spanContext());
  return jobs.map((job) => {
    const policy = { ...job.policy, trace: carrier };
    return { ...job, policy, policyText: encodePolicy(policy) };
  });
}
