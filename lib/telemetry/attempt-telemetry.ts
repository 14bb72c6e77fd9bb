import {
  type Attributes,
  context,
  type Counter,
  createNoopMeter,
  type Histogram,
  type Meter,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  trace,
  type Tracer,
} from '@opentelemetry/api';
import type { ClaimedJob } from '../storage/stored-job.js';
import { linksFrom } from './carrier.js';
import { findMeter, findTracer, noteFailure, operationAttributes, secondsHistogram } from './sdk.js';

/** The spans and the metrics of running jobs. */
export class AttemptTelemetry {
  readonly duration: Histogram;
  readonly outcomes: Counter;
  private readonly consumed: Counter;
  private readonly wait: Histogram;

  private constructor(
    private readonly tracer: Tracer | undefined,
    meter: Meter,
  ) {
    this.consumed = meter.createCounter('messaging.client.consumed.messages', {
      description: 'Attempts started.',
      unit: '{message}',
    });
    this.outcomes = meter.createCounter('solid_queue.job.outcomes', {
      description: 'Attempts ended.',
      unit: '{attempt}',
    });
    this.wait = secondsHistogram(meter, 'solid_queue.job.wait.duration', 'How long a job was ready before it started.');
    this.duration = secondsHistogram(meter, 'messaging.process.duration', 'How long an attempt took.');
  }

  /** Undefined without an SDK. */
  static find(): AttemptTelemetry | undefined {
    const [tracer, meter] = [findTracer(), findMeter()];
    return tracer || meter ? new AttemptTelemetry(tracer, meter ?? createNoopMeter()) : undefined;
  }

  begin({ id, queue, name, attempts, policy }: ClaimedJob, waitedMs: number): ObservedAttempt {
    const attributes = { ...operationAttributes('process', queue), 'solid_queue.job.name': name };
    this.consumed.add(1, attributes);
    this.wait.record(waitedMs / 1000, attributes);
    // A trace of its own: the job may run days after the request that added it.
    const span = this.tracer?.startSpan(
      `process ${queue}`,
      {
        kind: SpanKind.CONSUMER,
        root: true,
        links: linksFrom(policy.trace),
        attributes: { ...attributes, 'messaging.message.id': String(id), 'solid_queue.job.attempt': attempts + 1 },
      },
      ROOT_CONTEXT,
    );
    return new ObservedAttempt(this, attributes, span);
  }
}

export class ObservedAttempt {
  private readonly startedAt = performance.now();

  constructor(
    private readonly telemetry: AttemptTelemetry,
    private readonly attributes: Attributes,
    private readonly span: Span | undefined,
  ) {}

  /** Calls the handler with the attempt's span active. */
  call<Job>(handler: (job: Job) => unknown, job: Job): unknown {
    return this.span ? context.with(trace.setSpan(ROOT_CONTEXT, this.span), handler, undefined, job) : handler(job);
  }

  end(outcome: string, error?: unknown): void {
    const { telemetry, attributes, span } = this;
    const failure = outcome === 'failed' || outcome === 'retrying' ? noteFailure(span, error) : undefined;
    span?.setAttribute('solid_queue.job.outcome', outcome).end();
    telemetry.duration.record((performance.now() - this.startedAt) / 1000, { ...attributes, ...failure });
    telemetry.outcomes.add(1, { ...attributes, 'solid_queue.job.outcome': outcome });
  }
}
