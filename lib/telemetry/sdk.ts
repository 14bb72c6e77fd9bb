import {
  type Attributes,
  createNoopMeter,
  type Histogram,
  type Meter,
  metrics,
  type ProxyTracerProvider,
  type Span,
  SpanStatusCode,
  trace,
  type Tracer,
} from '@opentelemetry/api';
import { toJobError } from '../jobs/errors.js';

const SCOPE = 'nestjs-solid-queue';

/** The messaging conventions' buckets, in seconds, with longer ones for jobs. */
const BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 30, 60, 300, 900, 3600];

/** Undefined without an SDK, so that callers can skip even the API's no-op spans. */
export function findTracer(): Tracer | undefined {
  return (trace.getTracerProvider() as ProxyTracerProvider).getDelegateTracer(SCOPE);
}

/** Undefined without an SDK. */
export function findMeter(): Meter | undefined {
  const meter = metrics.getMeter(SCOPE);
  return meter === createNoopMeter() ? undefined : meter;
}

export function secondsHistogram(meter: Meter, name: string, description: string): Histogram {
  return meter.createHistogram(name, { description, unit: 's', advice: { explicitBucketBoundaries: BUCKETS } });
}

export function queueAttributes(queue: string | undefined): Attributes {
  return { 'messaging.system': 'solid_queue', ...(queue !== undefined && { 'messaging.destination.name': queue }) };
}

export function operationAttributes(operation: 'send' | 'process', queue: string | undefined): Attributes {
  return { ...queueAttributes(queue), 'messaging.operation.name': operation, 'messaging.operation.type': operation };
}

/** Records only the error's name, because its message and stack may quote job data. */
export function noteFailure(span: Span | undefined, thrown: unknown): Attributes {
  const attributes = { 'error.type': toJobError(thrown).name };
  span?.setAttributes(attributes).setStatus({ code: SpanStatusCode.ERROR });
  return attributes;
}
