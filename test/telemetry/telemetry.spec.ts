import { describe, expect, jest, test } from '@jest/globals';
import { context, metrics, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { type Job, Processor, type SolidQueueOptions } from 'nestjs-solid-queue';
import { bootApp } from '../support/app.js';
import { createDatabase, describeEachDatabase, onCleanup, until } from '../support/index.js';
import type { DatabaseKind } from '../support/needs.js';

class Reader extends MetricReader {
  protected async onShutdown() {}
  protected async onForceFlush() {}
}

function registerTracing() {
  const exporter = new InMemorySpanExporter();
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
  onCleanup(() => [trace, context].forEach((api) => api.disable()));
  const named = (name: string) => exporter.getFinishedSpans().filter((span) => span.name === name);
  return async (name: string, count = 1) => {
    await until(() => named(name).length >= count);
    return named(name);
  };
}

function registerMetrics() {
  const reader = new Reader();
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  onCleanup(() => metrics.disable());
  return async (name: string, attributes = {}): Promise<any[]> => {
    const { resourceMetrics, errors } = await reader.collect();
    expect(errors).toEqual([]);
    const metric = resourceMetrics.scopeMetrics[0]?.metrics.find(({ descriptor }) => descriptor.name === name);
    return [...(metric?.dataPoints ?? [])]
      .filter((point) => Object.entries(attributes).every(([key, value]) => point.attributes[key] === value))
      .map(({ value }) => value);
  };
}

async function boot(
  kind: DatabaseKind,
  handle: (job: Job<any>) => unknown = () => {},
  options: SolidQueueOptions = {},
) {
  @Processor('mail', { concurrency: 5 })
  class MailProcessor {
    process(job: Job) {
      return handle(job);
    }
  }
  const database = await createDatabase(kind);
  const app = await bootApp({ database, options, providers: [MailProcessor] });
  return { ...app, database, mail: app.solidQueue.queue('mail') };
}

describeEachDatabase('telemetry', (kind) => {
  test("links each attempt to its enqueue, and is the parent of the handler's spans", async () => {
    const spans = registerTracing();
    const tracer = trace.getTracer('app');
    const { mail } = await boot(kind, async (job) => {
      await job.updateProgress(1);
      tracer.startSpan('smtp').end();
      if (job.attempt === 1) throw new RangeError(`cannot reach ${job.data.to}`);
    });
    const { id } = await tracer.startActiveSpan('request', (span) =>
      mail.add('welcome', { to: 'secret@example.com' }, { attempts: 2, backoff: 1 }).finally(() => span.end()),
    );

    const attempts = await spans('process mail', 2);
    const [[request], [send]] = [await spans('request'), await spans('send mail')];
    const common = {
      'messaging.system': 'solid_queue',
      'messaging.destination.name': 'mail',
      'messaging.message.id': id,
      'solid_queue.job.name': 'welcome',
    };
    expect(send).toMatchObject({
      kind: SpanKind.PRODUCER,
      parentSpanContext: request!.spanContext(),
      attributes: { ...common, 'messaging.operation.type': 'send' },
    });
    const { traceId, spanId } = send!.spanContext();
    const linked = { kind: SpanKind.CONSUMER, parentSpanContext: undefined, links: [{ context: { traceId, spanId } }] };
    expect(attempts).toMatchObject([
      {
        ...linked,
        status: { code: SpanStatusCode.ERROR },
        attributes: {
          ...common,
          'solid_queue.job.attempt': 1,
          'solid_queue.job.outcome': 'retrying',
          'error.type': 'RangeError',
        },
      },
      {
        ...linked,
        status: { code: SpanStatusCode.UNSET },
        attributes: { ...common, 'solid_queue.job.attempt': 2, 'solid_queue.job.outcome': 'completed' },
      },
    ]);
    expect((await spans('smtp', 2)).map((span) => span.parentSpanContext)).toEqual(
      attempts.map((span) => span.spanContext()),
    );
    expect(
      JSON.stringify([send!, ...attempts].map(({ attributes, events, status }) => [attributes, events, status])),
    ).not.toMatch(/secret|cannot reach/);
  });

  test('reports depth in a process with no workers, back to zero, and not once it has closed', async () => {
    const read = registerMetrics();
    const { mail, solidQueue, close } = await boot(kind, undefined, { workers: false });
    const depth = (state: string) =>
      read('solid_queue.queue.depth', { 'messaging.destination.name': 'mail', 'solid_queue.job.state': state });
    await mail.addBulk([
      { name: 'a', data: {} },
      { name: 'b', data: {} },
      { name: 'c', data: {}, options: { delay: '1h' } },
    ]);
    expect([await depth('ready'), await depth('scheduled')]).toEqual([[2], [1]]);
    expect(await read('solid_queue.queue.latency')).toEqual([expect.any(Number)]);
    for (const state of ['ready', 'scheduled'] as const) await solidQueue.removeAll({ state });
    expect(await depth('ready')).toEqual([0]);
    await close();
    await depth('ready');
  });
});

describe('spans', () => {
  test('adds that share a statement keep their own links, and a bulk has one span', async () => {
    const spans = registerTracing();
    const { mail } = await boot('postgres');
    await Promise.all([
      mail.add('a'),
      mail.add('b'),
      mail.addBulk([
        { name: 'c', data: 1 },
        { name: 'c', data: 2 },
      ]),
    ]);
    const attempts = await spans('process mail', 4);
    const sends = new Map((await spans('send mail', 3)).map((span) => [span.spanContext().spanId, span.attributes]));
    const pairs = attempts.map(({ attributes, links }) => {
      const send = sends.get(links[0]!.context.spanId)!;
      return [
        attributes['solid_queue.job.name'],
        send['solid_queue.job.name'] ?? send['messaging.batch.message_count'],
      ];
    });
    expect(pairs.sort()).toEqual([
      ['a', 'a'],
      ['b', 'b'],
      ['c', 2],
      ['c', 2],
    ]);
  });

  test('end at a timeout, a cancel and a snooze, of which only the first is an error', async () => {
    const spans = registerTracing();
    const started: string[] = [];
    const { mail, solidQueue } = await boot(
      'postgres',
      (job) => (job.name === 'snoozes' ? job.snooze('1h') : new Promise(() => started.push(job.id))),
      { shutdownTimeout: 10, heartbeatInterval: 200 },
    );
    await mail.add('snoozes');
    await mail.add('times out', {}, { timeout: 10 });
    const { id } = await mail.add('is cancelled');
    await until(() => started.includes(id));
    await solidQueue.cancel(id);
    const ended = (await spans('process mail', 3)).map(({ attributes: a }) => [
      a['solid_queue.job.name'],
      a['solid_queue.job.outcome'],
      a['error.type'],
    ]);
    expect(ended.sort()).toEqual([
      ['is cancelled', 'lost', undefined],
      ['snoozes', 'postponed', undefined],
      ['times out', 'failed', 'JobTimeoutError'],
    ]);
  });

  test('mark an enqueue that fails', async () => {
    const spans = registerTracing();
    const { mail, close } = await boot('postgres');
    await close();
    await expect(mail.add('late')).rejects.toThrow('closed');
    expect(await spans('send mail')).toMatchObject([
      { status: { code: SpanStatusCode.ERROR }, attributes: { 'error.type': 'Error' } },
    ]);
  });

  test('are not even started without an SDK, and no trace is stored', async () => {
    const startSpan = jest.spyOn(Object.getPrototypeOf(trace.getTracer('app')), 'startSpan');
    const withContext = jest.spyOn(context, 'with');
    onCleanup(() => jest.restoreAllMocks());
    const { mail, solidQueue, database } = await boot('postgres');
    await solidQueue.waitFor((await mail.add('plain')).id);
    expect([startSpan.mock.calls, withContext.mock.calls]).toEqual([[], []]);
    expect(await database.query('SELECT policy FROM solid_queue.jobs')).toEqual([{ policy: null }]);
  });
});

describe('metrics', () => {
  test('count and time jobs, polls and the wake-up path', async () => {
    const read = registerMetrics();
    const { mail, solidQueue } = await boot(
      'postgres',
      (job) => job.name === 'bad' && Promise.reject(new TypeError()),
      { wakeUpAdapter: 'in_process', pollingInterval: 250, adaptivePolling: false },
    );
    const added = await mail.addBulk(['good', 'good', 'bad'].map((name) => ({ name, data: {} })));
    await Promise.allSettled(added.map(({ id }) => solidQueue.waitFor(id)));

    const good = { 'solid_queue.job.name': 'good' };
    expect(await read('messaging.client.sent.messages', { 'messaging.destination.name': 'mail' })).toEqual([3]);
    expect(await read('messaging.client.operation.duration')).toMatchObject([{ count: 1 }]);
    expect(await read('messaging.client.consumed.messages', good)).toEqual([2]);
    expect(await read('solid_queue.job.wait.duration', good)).toMatchObject([{ count: 2 }]);
    expect(await read('messaging.process.duration', { 'error.type': 'TypeError' })).toMatchObject([{ count: 1 }]);
    expect(await read('solid_queue.job.outcomes', { 'solid_queue.job.outcome': 'completed' })).toEqual([2]);
    expect(await read('solid_queue.job.outcomes', { 'solid_queue.job.outcome': 'failed' })).toEqual([1]);
    expect((await read('solid_queue.worker.polls', { 'solid_queue.worker.queues': 'mail' }))[0]).toBeGreaterThan(0);
    expect(await read('solid_queue.worker.poll_interval')).toEqual([0.25]);
    expect(await read('solid_queue.wake_up.adapter', { 'solid_queue.wake_up.adapter': 'in_process' })).toEqual([1]);
  });

  test('cap the depth', async () => {
    const read = registerMetrics();
    const { mail } = await boot('postgres', undefined, { workers: false });
    await mail.addBulk(Array.from({ length: 10_005 }, () => ({ name: 'a', data: 0 })));
    expect(await read('solid_queue.queue.depth', { 'solid_queue.job.state': 'ready' })).toEqual([10_000]);
  });
});
