import { z } from 'zod';
import type { JobRecord } from '../jobs/job-record.js';
import type { SolidQueue } from '../solid-queue.service.js';
import { sumCounts, takeCensus } from './counts.js';
import { endpoint, filterSchema } from './inputs.js';
import { type Payload, present, type Redact, type RedactContext, shorten } from './payloads.js';

const PAGE_SIZE = 50;
const MAX_PAYLOAD_LENGTH = 100_000;
const MAX_SHORT_LENGTH = 2000;
const MAX_STACK_LENGTH = 10_000;
const MAX_GROUPS = 200;
const MAX_UNHANDLED = 100;

const text = z.string().optional();
const offset = z.int().min(0).default(0);

type JobSummary = Omit<JobRecord, RedactContext['field'] | 'error' | 'errors'> & { error: string | null };

/** Names what it keeps, so that no field added to a job later gets past `redact`. */
function summarize(job: JobRecord): JobSummary {
  const { id, queue, name, state, priority, attempt, maxAttempts, blockedBy, batchId } = job;
  const { enqueuedAt, runAt, finishedAt } = job;
  const error = job.error && shorten(`${job.error.name}: ${job.error.message}`, 300);
  return {
    id,
    queue,
    name,
    state,
    priority,
    attempt,
    maxAttempts,
    blockedBy,
    batchId,
    enqueuedAt,
    runAt,
    finishedAt,
    error,
  };
}

function searchPage<Item>(
  items: readonly Item[],
  textOf: (item: Item) => string,
  { search = '', offset }: { search?: string; offset: number },
): { items: Item[]; total: number; next: number | null } {
  const found = items.filter((item) => textOf(item).toLowerCase().includes(search.toLowerCase()));
  const end = offset + PAGE_SIZE;
  return { items: found.slice(offset, end), total: found.length, next: end < found.length ? end : null };
}

/** What each page shows, in one request. */
// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- The browser's types are inferred from it.
export function createViews(solidQueue: SolidQueue, redact: Redact) {
  const { insights } = solidQueue;
  return {
    /** Every queue, or the one given. */
    overview: endpoint({ queue: text, minutes: z.number().optional(), search: text, offset }, async (input) => {
      const [census, throughput, unhandled] = await Promise.all([
        takeCensus(solidQueue),
        insights.throughput({ queue: input.queue, minutes: input.minutes }),
        insights.unhandled({ queue: input.queue, limit: MAX_UNHANDLED }),
      ]);
      const queues = census.queues.filter(({ name }) => name === (input.queue ?? name));
      const page = searchPage(queues, ({ name }) => name, input);
      const alive = census.processes.filter((process) => process.alive).length;
      return {
        counts: sumCounts(queues, census.countLimit),
        countLimit: census.countLimit,
        queues: {
          ...page,
          items: page.items.map((queue) => ({ ...queue, counts: sumCounts([queue], census.countLimit) })),
        },
        unhandled: {
          items: unhandled.slice(0, 10),
          total: unhandled.length,
          capped: unhandled.length === MAX_UNHANDLED,
        },
        processes: { alive, silent: census.processes.length - alive },
        throughput,
      };
    }),

    jobs: endpoint({ filter: filterSchema, cursor: text }, async ({ filter, cursor }) => {
      const [page, census, batch] = await Promise.all([
        solidQueue.list(filter, { limit: PAGE_SIZE, cursor, payloads: false }),
        takeCensus(solidQueue),
        filter.batchId === undefined ? null : solidQueue.getBatch(filter.batchId),
      ]);
      const queues = census.queues.filter(({ name }) => name === (filter.queue ?? name));
      return {
        jobs: page.jobs.map(summarize),
        cursor: page.cursor,
        counts: sumCounts(queues, census.countLimit),
        countLimit: census.countLimit,
        queues: census.queues.map(({ name }) => name),
        batch,
      };
    }),

    job: endpoint({ id: z.string() }, async ({ id }) => {
      const job = await solidQueue.getJob(id);
      if (!job) return { job };
      const { queue, name } = job;
      const show = (field: RedactContext['field']): Promise<Payload | null> =>
        present(job[field], { field, queue, name }, redact, MAX_PAYLOAD_LENGTH);
      return {
        job: {
          ...summarize(job),
          queuePaused: await solidQueue.queue(queue).isPaused(),
          data: await show('data'),
          metadata: Object.keys(job.metadata).length > 0 ? await show('metadata') : null,
          progress: await show('progress'),
          result: await show('result'),
          errors: job.errors.map((error) => ({
            name: shorten(error.name, MAX_SHORT_LENGTH),
            message: shorten(error.message, MAX_SHORT_LENGTH),
            stack: error.stack && shorten(error.stack, MAX_STACK_LENGTH),
            at: error.at,
          })),
        },
      };
    }),

    failures: endpoint({ queue: text }, async (filter) => {
      const { groups, omittedQueues } = await insights.failures(filter);
      return { groups: groups.slice(0, MAX_GROUPS), total: groups.length, omittedQueues };
    }),

    schedules: endpoint({ search: text, offset }, async (input) => {
      const page = searchPage(
        await solidQueue.listRecurring(),
        (task) => `${task.key}\n${task.queue}\n${task.name}`,
        input,
      );
      const items = page.items.map(async (task) => {
        const { key, schedule, timeZone, queue, name, source, nextRunAt, lastRunAt } = task;
        const data = await present(task.data, { field: 'data', queue, name }, redact, MAX_SHORT_LENGTH);
        return { key, schedule, timeZone, queue, name, source, nextRunAt, lastRunAt, data };
      });
      return { ...page, items: await Promise.all(items) };
    }),

    batches: endpoint({ cursor: text }, ({ cursor }) => insights.batches({ limit: PAGE_SIZE, cursor })),

    processes: endpoint({}, async () => ({ processes: await insights.processes() })),
  };
}

export type Views = ReturnType<typeof createViews>;
