import type { DataSourceOptions } from 'typeorm';
import { onCleanup, type TestDatabase } from '../support/index.js';
import { Store } from './store.js';

export { job, Store } from './store.js';

/** A store with a data source of its own, registered as a process, and closed after the test. */
export async function openStore(database: TestDatabase, overrides: Partial<DataSourceOptions> = {}): Promise<Store> {
  const store = new Store(await database.connect(overrides));
  onCleanup(() => store.database.close());
  return store.register();
}

/** A transaction of the app's that stays open until the test ends it, or ends. */
export async function openTransaction(store: Store) {
  const runner = store.dataSource.createQueryRunner();
  await runner.startTransaction();
  onCleanup(async () => {
    if (runner.isTransactionActive) await runner.rollbackTransaction().catch(() => undefined);
    await runner.release();
  });
  return runner;
}

export const idsOf = (jobs: { id: number }[]) => jobs.map(({ id }) => id);

export const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));

/** Valid names that a collation would confuse, or that careless quoting would run. */
export const ODD_TEXTS = [
  ...['mail', 'Mail', 'mail ', 'máil', '😀', '😁', '😀'.repeat(200), '007', '7', 'NULL', 'ends in \\'],
  ...["it's", "\\'; SELECT 1; -- ", '"{a,b}"', '? $1 :length %_', 'x FOR UPDATE'],
];
