import type { DeclaredTask, RecurringTask } from '../config/recurring-task.js';
import type { Settings } from '../config/settings.js';
import { optionsFor } from '../jobs/job-definition.js';
import { InvalidOptionsError } from '../jobs/validation.js';
import { log } from '../support/log.js';
import type { WorkerPlan } from '../worker/worker.js';
import type { HandledQueue, Processors } from './discovery.js';

/** Matches the `workers` option with the processors. A wildcard stands for the matching queues that have one. */
export function planWorkers({ workers, polling }: Settings, processors: Processors): WorkerPlan[] {
  const all = [...processors.queues.values()].sort((a, b) => (a.queue < b.queue ? -1 : 1));
  if (workers === false) return [];
  if (workers === 'default')
    return all.map((handled) => ({ queues: [handled], concurrency: handled.concurrency, polling }));

  const matching = (pattern: string): HandledQueue[] => {
    const found = all.filter(({ queue }) =>
      pattern.endsWith('*') ? queue.startsWith(pattern.slice(0, -1)) : queue === pattern,
    );
    if (found.length === 0)
      log.warn(
        'worker.no_processor',
        `A worker lists "${pattern}", but no @Processor in this process has such a queue.`,
      );
    return found;
  };
  const plans = workers.map((worker) => {
    const queues = [...new Set(worker.queues.flatMap(matching))];
    return {
      queues,
      concurrency: worker.concurrency ?? Math.max(...queues.map(({ concurrency }) => concurrency)),
      polling: worker.polling,
      processes: worker.processes,
    };
  });
  const covered = new Set(plans.flatMap(({ queues }) => queues));
  for (const { queue } of all.filter((handled) => !covered.has(handled))) {
    log.warn(
      'processor.no_worker',
      `Queue "${queue}" has a processor, but no worker covers it, so this process will not run its jobs. Add it to \`workers\`.`,
    );
  }
  return plans.filter(({ queues }) => queues.length > 0);
}

/** The recurring tasks of the options and of `@Recurring`, each with its queue and its handler's definition's options. */
export function planTasks({ recurring }: Settings, processors: Processors): Record<string, RecurringTask> {
  if (recurring === false) return {};
  const declared = Object.entries(recurring).map(([key, task]): [string, RecurringTask] => {
    if (Object.hasOwn(processors.tasks, key))
      throw new InvalidOptionsError(`The recurring task "${key}" is declared both in the options and by @Recurring.`);
    return [key, { ...task, queue: task.queue ?? queueOfHandler(key, task, processors) }];
  });
  const withDefinition = (task: RecurringTask): RecurringTask => {
    const definition = processors.definitions.find(({ queue, name }) => queue === task.queue && name === task.name);
    return definition ? { ...task, options: { ...optionsFor(definition, task.data), ...task.options } } : task;
  };
  return Object.fromEntries(
    [...Object.entries(processors.tasks), ...declared].map(([key, task]) => [key, withDefinition(task)]),
  );
}

function queueOfHandler(key: string, { name }: DeclaredTask, processors: Processors): string {
  const all = [...processors.queues.values()];
  const named = all.filter((handled) => handled.named.has(name));
  const queues = (named.length > 0 ? named : all.filter(({ fallback }) => fallback)).map(({ queue }) => queue);
  if (queues.length === 1) return queues[0]!;
  const found = queues.length === 0 ? 'no processor here handles' : `the queues ${queues.join(', ')} all handle`;
  throw new InvalidOptionsError(
    `The recurring task "${key}" names no queue, and ${found} "${name}". Give it a \`queue\`.`,
  );
}
