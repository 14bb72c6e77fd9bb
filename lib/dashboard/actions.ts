import { NotFoundException } from '@nestjs/common';
import { z } from 'zod';
import type { SolidQueue } from '../solid-queue.service.js';
import { JOB_STATES } from '../jobs/job-record.js';
import { endpoint, filterSchema } from './inputs.js';

const operation = z.enum(['retry', 'runNow', 'cancel', 'remove']);
const IN_BULK = { retry: 'retryAll', runNow: 'runAllNow', cancel: 'cancelAll', remove: 'removeAll' } as const;

export type Operation = z.output<typeof operation>;

/** Every change that the dashboard can make. */
// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- The browser's types are inferred from it.
export function createActions(solidQueue: SolidQueue) {
  return {
    job: endpoint({ operation, id: z.string() }, async ({ operation, id }) => ({
      count: Number(await solidQueue[operation](id)),
    })),

    jobs: endpoint(
      { operation, filter: filterSchema.extend({ state: z.enum(JOB_STATES) }) },
      async ({ operation, filter }) => ({
        count: await solidQueue[IN_BULK[operation]](filter),
      }),
    ),

    queue: endpoint({ name: z.string(), paused: z.boolean() }, async ({ name, paused }) => {
      await solidQueue.queue(name)[paused ? 'pause' : 'resume']();
      return { paused };
    }),

    runSchedule: endpoint({ key: z.string() }, async ({ key }) => {
      if ((await solidQueue.listRecurring()).some((task) => task.key === key)) return solidQueue.runRecurringNow(key);
      throw new NotFoundException('That schedule was removed, or no live process declares it.');
    }),
  };
}

export type Actions = ReturnType<typeof createActions>;
