import type { Database } from '../storage/database.js';
import { type Holder, inBatches, ownershipChangedAt, readHolders, RUNTIME_SOURCE } from '../storage/recurring-store.js';
import type { Sql } from '../storage/sql.js';
import { log } from '../support/log.js';
import { digest, type EncodedTask, saveTasks } from './stored-task.js';

// A process registers only once it has stored all its tasks. Until then, an older version must not take them back.
const GRACE_MS = 2000;
const GRACE_PER_TASK_MS = 5;

/**
 * The tasks that this process declares in code. Every process with the same tasks has the same `id`, and any of them
 * fires the rows marked with it. The latest boot takes a key; the others take it back once that version has gone.
 */
export class Declaration {
  readonly id: string;
  private readonly tasks: EncodedTask[];
  /** The keys that another version, or a task made at run time, had when we last looked. */
  private ceded: string[] = [];
  private overridden = new Set<string>();

  constructor(
    private readonly database: Database,
    tasks: readonly EncodedTask[],
  ) {
    // One order everywhere, for the id and for the locks.
    this.tasks = tasks.toSorted((a, b) => (a.key < b.key ? -1 : 1));
    this.id = digest(JSON.stringify(this.tasks.map(({ key, fingerprint }) => [key, fingerprint])));
  }

  /** Due at once if a key has been taken or given up since we last looked. */
  staleAt(): Sql {
    return ownershipChangedAt(this.id, this.tasks.length - this.ceded.length, this.ceded);
  }

  /** At boot: takes every key but those of tasks made at run time. */
  takeAll(): Promise<void> {
    return this.take((holder) => holder.source !== RUNTIME_SOURCE);
  }

  takeAbandoned(): Promise<void> {
    return this.take((holder) => !holder.held);
  }

  private async take(mayTake: (holder: Holder) => boolean): Promise<void> {
    const ceded: [EncodedTask, Holder][] = [];
    for (const batch of inBatches(this.tasks, (task) => task.definition.length)) {
      const holders = await readHolders(
        this.database.reader('worker'),
        batch.map(({ key }) => key),
      );
      const wanted: EncodedTask[] = [];
      for (const task of batch) {
        const holder = holders.get(task.key);
        if (holder?.source === this.id) continue;
        if (holder && !mayTake(holder)) ceded.push([task, holder]);
        else wanted.push(task);
      }
      if (wanted.length === 0) continue;
      // A row that has changed hands since the read is left alone, and `staleAt` reports it.
      await this.database.transaction('worker', (session) =>
        saveTasks(session, this.id, wanted, {
          mayReplace: (stored) => stored.source === holders.get(stored.task_key)?.source,
          graceMs: GRACE_MS + GRACE_PER_TASK_MS * this.tasks.length,
        }),
      );
    }
    this.ceded = ceded.map(([task]) => task.key);
    this.noteOverridden(ceded.filter(([task, holder]) => task.fingerprint !== holder.fingerprint));
  }

  private noteOverridden(overridden: [EncodedTask, Holder][]): void {
    const news = overridden.filter(([task]) => !this.overridden.has(task.key));
    this.overridden = new Set(overridden.map(([task]) => task.key));
    if (!news[0]) return;
    const [task, holder] = news[0];
    const others = news.length > 1 ? ` (and ${news.length - 1} more)` : '';
    const winner =
      holder.source === RUNTIME_SOURCE
        ? 'a task made at run time has that key, until removeRecurring() is called'
        : 'a process that booted later defines it differently. That is normal during a deploy; two apps need different keys';
    log.warn('recurring.overridden', `'${task.key}'${others} does not fire as this process declares it: ${winner}`);
  }
}
