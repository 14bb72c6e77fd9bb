import { type InputOf, isJobDefinition, type JobDefinition } from '../jobs/job-definition.js';
import type { JobOptions } from '../jobs/job-options.js';
import { checkQueueName } from '../jobs/validation.js';
import type { Enqueuer } from '../queue/enqueuer.js';
import { type BulkJob, type BulkJobs, prepareAll } from '../queue/queue.js';
import type { NewJob } from '../storage/stored-job.js';

/** Collects a batch's members. Nothing is stored until the function that fills it has returned. */
export class Batch {
  /** @internal */
  readonly members: NewJob[] = [];
  private readonly unsettled = new Set<Promise<unknown>>();
  private lastAddition: Promise<unknown> = Promise.resolve();
  private spareIds: number[] = [];
  private sealed = false;

  /** @internal */
  constructor(
    readonly id: string,
    private readonly enqueuer: Enqueuer,
    private readonly reserveIds: (count: number) => Promise<number[]>,
  ) {}

  add<Definition extends JobDefinition>(
    definition: Definition,
    data: InputOf<Definition>,
    options?: JobOptions,
  ): Promise<{ id: string }>;
  add(queue: string, name: string, data?: unknown, options?: JobOptions): Promise<{ id: string }>;
  add(target: string | JobDefinition, ...rest: unknown[]): Promise<{ id: string }> {
    const [queue, name, data, options] = isJobDefinition(target) ? [target.queue, target, ...rest] : [target, ...rest];
    const prepare = async (): Promise<NewJob[]> => [
      await this.enqueuer.prepare(checkQueueName(queue), name as string, data, options as JobOptions, {
        batch: Number(this.id),
      }),
    ];
    return this.collect(prepare).then(([member]) => member!);
  }

  /** Without a first `queue`, each job names its own, or has a definition as its `name`. */
  addBulk<Names extends readonly (string | JobDefinition)[]>(
    queue: string,
    jobs: BulkJobs<Names>,
  ): Promise<{ id: string }[]>;
  addBulk<Names extends readonly (string | JobDefinition)[]>(
    jobs: BulkJobs<Names, { queue?: string }>,
  ): Promise<{ id: string }[]>;
  addBulk(first: string | readonly BulkJob[], second?: readonly BulkJob[]): Promise<{ id: string }[]> {
    const [common, jobs] = typeof first === 'string' ? [first, second!] : [undefined, first];
    const queueOf = ({ queue, name }: BulkJob & { queue?: string }): string =>
      checkQueueName(common ?? queue ?? (name as JobDefinition).queue);
    return this.collect(() => prepareAll(this.enqueuer, jobs, queueOf, { batch: Number(this.id) }));
  }

  /** @internal Waits for additions that were not awaited, and refuses later ones. */
  async seal(): Promise<void> {
    this.sealed = true;
    await Promise.all(this.unsettled);
  }

  private collect(prepare: () => Promise<NewJob[]>): Promise<{ id: string }[]> {
    if (this.sealed)
      return Promise.reject(
        new Error(`Batch ${this.id} is already stored. Add members inside the function given to batch().`),
      );
    // One at a time, so that members keep their order.
    const addition = Promise.all([prepare(), this.lastAddition]).then(([jobs]) => this.number(jobs));
    const forget = (): boolean => this.unsettled.delete(addition);
    this.unsettled.add(addition);
    this.lastAddition = Promise.all([addition.then(forget, forget), this.lastAddition]).then(() => undefined);
    return addition;
  }

  private async number(jobs: NewJob[]): Promise<{ id: string }[]> {
    if (this.spareIds.length < jobs.length) {
      // Reserved in growing blocks, so that adding one at a time costs few round trips.
      this.spareIds = (await this.reserveIds(Math.max(jobs.length, Math.min(this.members.length, 1000), 8))).reverse();
    }
    return jobs.map((job) => {
      job.id = this.spareIds.pop()!;
      this.members.push(job);
      return { id: String(job.id) };
    });
  }
}
