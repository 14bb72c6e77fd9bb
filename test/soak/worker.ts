import { setTimeout as sleep } from 'node:timers/promises';
import { Inject } from '@nestjs/common';
import { OnJobEvent, Processor, type Job, type JobEvent } from 'nestjs-solid-queue';
import { DataSource } from 'typeorm';
import { boot, note, orders } from './child-app.js';
import { now } from './ledger.js';
import { TIMING, type Task } from './plan.js';

/** Writes each run, and each outcome that the queue announces, to the ledger. */
function recorded(queue: string, concurrency: number) {
  const settled = (as: 'completed' | 'retrying' | 'failed', { job }: JobEvent) =>
    note('settled', (job.data as Task).serial, job.attempt, as);

  @Processor(queue, { concurrency })
  class Recorded {
    constructor(@Inject(DataSource) private readonly dataSource: DataSource) {}

    async process(job: Job<Task>) {
      const { serial, failures = 0 } = job.data;
      note('started', serial, job.attempt, Number(job.id));
      let ok = false;
      try {
        if (job.data.sleep) await sleep(job.data.sleep);
        if (job.attempt <= failures) throw new Error('As planned');
        if (job.name === 'effect') {
          await this.dataSource.transaction(async (manager) => {
            await manager.query(`INSERT INTO effects (serial_number) VALUES (${serial})`);
            await job.complete({ manager });
          });
        }
        ok = true;
      } finally {
        note('returned', serial, job.attempt, ok);
      }
    }

    @OnJobEvent('completed')
    completed(event: JobEvent) {
      settled('completed', event);
    }

    @OnJobEvent('retrying')
    retrying(event: JobEvent) {
      settled('retrying', event);
    }

    @OnJobEvent('failed')
    failed(event: JobEvent) {
      settled('failed', event);
    }
  }
  return Recorded;
}

@Processor('callbacks', { concurrency: 4 })
class Callbacks {
  process(job: Job<number>) {
    note('callback', job.data, job.name, Number(job.id));
  }
}

@Processor('ticks')
class Ticks {
  process(job: Job) {
    note('tick', job.scheduledFor!.getTime(), Number(job.id));
  }
}

// A machine too busy to run this process has suspended it as surely as a signal would.
let lastSeen = now();
setInterval(() => {
  const gap = now() - lastSeen;
  lastSeen += gap;
  if (gap > TIMING.aliveThreshold / 2) note('stalled', gap);
}, 100).unref();

setInterval(() => {
  if (!globalThis.gc) return;
  globalThis.gc();
  const { heapUsed, rss } = process.memoryUsage();
  note('memory', heapUsed, rss);
}, 1000).unref();

// On SQLite, TypeORM has one connection, and so room for one transaction.
const effects = recorded('effects', orders.database.type === 'better-sqlite3' ? 1 : 4);
await boot({ recurring: { tick: { schedule: '* * * * * *', queue: 'ticks', name: 'tick' } } }, [
  recorded('plain', 24),
  recorded('mixed', 16),
  effects,
  Callbacks,
  Ticks,
]);
process.send!('ready');
