import { Scope, Injectable, type Type } from '@nestjs/common';
import { z } from 'zod';
import { defineJob, Process, Processor, type Job } from '../../lib/index.js';
import { range } from '../support/numbers.js';
import type { Handler, JobData, Setup } from './driver.js';

export const queueName = (index: number): string => `queue-${index}`;
export const jobName = (index: number): string => `job-${index}`;

export const DefinedJob = defineJob({
  queue: queueName(0),
  name: jobName(0),
  schema: z.object({ n: z.int().nonnegative(), due: z.number().optional(), text: z.string().optional() }),
});

/** One processor class for each queue. Decorators are called by hand where their number is a setting. */
export function processorsFor({ concurrency, features = {} }: Setup, handle: Handler): Type[] {
  const { queues = 1, names, via, requestScope, failOnce } = features;
  const handled = via === 'definition' ? [DefinedJob] : range(names ?? 0).map(jobName);

  return range(queues).map((index) => {
    @Processor(queueName(index), { concurrency })
    class BenchProcessor {
      process(job: Job<JobData>): Promise<void> | undefined {
        if (failOnce && job.attempt === 1) throw new Error('The first attempt fails.');
        return handle(job.data);
      }
    }

    const { prototype } = BenchProcessor;
    handled.forEach((name, method) => {
      const descriptor = {
        value(job: Job<JobData>): Promise<void> | undefined {
          return handle(job.data);
        },
      };
      Object.defineProperty(prototype, `handle${method}`, descriptor);
      Process(name)(prototype, `handle${method}`, descriptor);
    });
    if (requestScope) Injectable({ scope: Scope.REQUEST })(BenchProcessor);
    return BenchProcessor;
  });
}
