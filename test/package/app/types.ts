// Compiled and never run: against lib/, and in each app against the installed package.
import {
  type Batch,
  defineJob,
  type InputOf,
  type Job,
  type JobOf,
  type Queue,
  type SolidQueue,
} from 'nestjs-solid-queue';
import { createTestJob } from 'nestjs-solid-queue/testing';
import { z } from 'zod';

declare const queue: Queue;
declare const solidQueue: SolidQueue;
declare const batch: Batch;

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function holds<Claim extends true>(): Claim;

const Welcome = defineJob<{ to: string }>({ queue: 'mail', name: 'welcome' });
export const Remind = defineJob<{ at: Date; earlier: Date[]; note?: { on: Date } }>({ queue: 'mail', name: 'remind' });
const Invoice = defineJob({
  queue: 'mail',
  name: 'invoice',
  schema: z.object({ id: z.number(), currency: z.string().default('EUR') }),
});

export async function addChecksTheData() {
  await queue.add(Welcome, { to: 'a' }, { delay: '1s' });
  await queue.add(Invoice, { id: 1 });
  await queue.add('a name', { takes: 'anything' });
  // @ts-expect-error a field of the wrong type
  await queue.add(Welcome, { to: 1 });
  // @ts-expect-error a missing field
  await queue.add(Welcome, {});
  // @ts-expect-error an unknown field
  await queue.add(Welcome, { to: 'a', cc: 'b' });
  // @ts-expect-error no data
  await queue.add(Welcome);
  // @ts-expect-error not the schema's input
  await queue.add(Invoice, { id: '1' });
  // @ts-expect-error an unknown option
  await queue.add(Welcome, { to: 'a' }, { jobId: '1' });

  await solidQueue.add(Welcome, { to: 'a' });
  // @ts-expect-error another definition's data
  await solidQueue.add(Welcome, { id: 1 });

  await batch.add(Welcome, { to: 'a' });
  await batch.add('mail', 'a name', { takes: 'anything' });
  // @ts-expect-error another definition's data
  await batch.add(Welcome, { id: 1 });
}

export async function addBulkChecksEachJobByItsOwnDefinition(addresses: string[]) {
  const welcome = { name: Welcome, data: { to: 'a' } };
  await queue.addBulk([welcome, { name: Invoice, data: { id: 1 } }, { name: 'a name', data: 1 }]);
  await queue.addBulk(addresses.map((to) => ({ name: Welcome, data: { to } })));
  // @ts-expect-error its neighbour's data
  await queue.addBulk([welcome, { name: Invoice, data: { to: 'a' } }]);
  // @ts-expect-error wrong data in a list of unknown length
  await queue.addBulk(addresses.map((id) => ({ name: Invoice, data: { id } })));

  await batch.addBulk([welcome, { queue: 'mail', name: 'a name', data: 1 }]);
  await batch.addBulk('mail', [welcome, { name: Invoice, data: { id: 1 } }]);
  await batch.addBulk(addresses.map((to) => ({ name: Welcome, data: { to } })));
  // @ts-expect-error its neighbour's data
  await batch.addBulk([welcome, { name: Invoice, data: { to: 'a' } }]);
  // @ts-expect-error its neighbour's data
  await batch.addBulk('mail', [welcome, { name: Invoice, data: { to: 'a' } }]);
}

export function handlersGetTheDataAsItArrives() {
  holds<Same<JobOf<typeof Welcome>['data'], { to: string }>>();
  holds<Same<InputOf<typeof Invoice>['currency'], string | undefined>>();
  holds<Same<JobOf<typeof Invoice>['data']['currency'], string>>();

  holds<Same<InputOf<typeof Remind>['at'], Date>>();
  holds<Same<JobOf<typeof Remind>['data'], { at: string; earlier: string[]; note?: { on: string } }>>();
  holds<Same<Job<{ at: Date | null }>['data'], { at: string | null }>>();
  holds<Same<Job['data'], unknown>>();

  createTestJob({ to: 'a' }) satisfies JobOf<typeof Welcome>;
  // @ts-expect-error another definition's data
  createTestJob({ id: 1 }) satisfies JobOf<typeof Welcome>;
}

export function keyFunctionsGetTheData() {
  defineJob<{ to: string }>({
    queue: 'mail',
    name: 'typed',
    unique: { key: (data) => (holds<Same<typeof data, { to: string }>>(), data.to) },
    // @ts-expect-error an unknown field
    rateLimit: { key: (data) => data.from, max: 1, per: '1s' },
  });
  defineJob({
    queue: 'mail',
    name: 'checked',
    schema: z.object({ id: z.number() }),
    concurrencyLimit: { key: (data) => (holds<Same<typeof data, { id: number }>>(), data.id) },
  });
  // @ts-expect-error only a definition's keys may be functions
  void queue.add(Welcome, { to: 'a' }, { unique: { key: () => 'a' } });
}

export function internalConstructorsLeaveTheirPublicFields() {
  holds<Same<Queue['name'], string>>();
  holds<Same<Batch['id'], string>>();
}
