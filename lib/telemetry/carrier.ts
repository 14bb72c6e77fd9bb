import { isSpanContextValid, type Link, type SpanContext } from '@opentelemetry/api';
import type { JobPolicy } from '../jobs/job-policy.js';

// Not the app's propagator, which may be unset, or may add baggage that does not belong in a job's row.

export function toCarrier({ traceId, spanId, traceFlags }: SpanContext): JobPolicy['trace'] {
  return { traceparent: `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, '0')}` };
}

export function linksFrom(carrier: JobPolicy['trace']): Link[] {
  const [, traceId = '', spanId = '', flags = ''] = carrier?.traceparent?.split('-') ?? [];
  const context = { traceId, spanId, traceFlags: parseInt(flags, 16), isRemote: true };
  return isSpanContextValid(context) ? [{ context }] : [];
}
