import type { DataSource, EntityManager, EntitySubscriberInterface, QueryRunner } from 'typeorm';
import { InvalidOptionsError } from '../jobs/validation.js';
import type { Database } from '../storage/database.js';

/** Finds the transaction that a call belongs to, and tells when it has committed. */
export class UserTransactions {
  private readonly onCommit = new WeakMap<QueryRunner, (() => unknown)[]>();
  private readonly sameDatabase = new WeakSet<DataSource>();

  private readonly subscriber: EntitySubscriberInterface = {
    // TypeORM also reports the release of each savepoint; only the outermost end leaves no transaction active.
    afterTransactionCommit: async ({ queryRunner }) => {
      if (queryRunner.isTransactionActive) return;
      const callbacks = this.onCommit.get(queryRunner) ?? [];
      this.onCommit.delete(queryRunner);
      // A rejection here would make a committed transaction look failed.
      await Promise.allSettled(callbacks.map(async (callback) => callback()));
    },
    afterTransactionRollback: ({ queryRunner }) => {
      if (!queryRunner.isTransactionActive) this.onCommit.delete(queryRunner);
    },
  };

  constructor(private readonly database: Database) {}

  /** Whether a call certainly belongs to no transaction, which hot paths can tell without waiting. */
  isOutside(manager: EntityManager | null | undefined): boolean {
    const open = this.database.current;
    return manager === null || (manager === undefined && open !== undefined && !ambientRunner(open.dataSource));
  }

  async runnerOf(manager: EntityManager | null | undefined): Promise<QueryRunner | undefined> {
    if (manager === null) return undefined;
    const { dataSource } = await this.database.open();
    if (manager === undefined) return ambientRunner(dataSource);

    const source = dataSourceOf(manager);
    if (!source?.driver || typeof manager.getRepository !== 'function' || source === (manager as unknown))
      throw new InvalidOptionsError(
        '`manager` must be a TypeORM EntityManager, such as the one that `dataSource.transaction` gives, or `queryRunner.manager`.',
      );
    if (source !== dataSource && !this.sameDatabase.has(source)) {
      if (!(await this.database.isReachedBy(source))) {
        throw new InvalidOptionsError(
          "`manager` belongs to another database than the queue's, so its transaction cannot hold the job. Leave it out, and add the job after the commit.",
        );
      }
      this.sameDatabase.add(source);
    }
    const runner = manager.queryRunner;
    if (runner?.isReleased)
      throw new InvalidOptionsError(
        "`manager`'s transaction has already ended. Await this call inside the transaction.",
      );
    return runner?.isTransactionActive ? runner : undefined;
  }

  afterCommit(runner: QueryRunner, callback: () => unknown): void {
    // The transaction ended while the write was under way, because the caller did not await it.
    if (!runner.isTransactionActive) return void callback();
    const { subscribers } = dataSourceOf(runner.manager)!;
    if (!subscribers.includes(this.subscriber)) subscribers.push(this.subscriber);
    const callbacks = this.onCommit.get(runner);
    if (callbacks) callbacks.push(callback);
    else this.onCommit.set(runner, [callback]);
  }
}

/** typeorm-transactional makes `dataSource.manager` the manager of the ambient transaction. */
function ambientRunner(dataSource: DataSource): QueryRunner | undefined {
  const runner = dataSource.manager.queryRunner;
  return runner?.isTransactionActive && !runner.isReleased ? runner : undefined;
}

function dataSourceOf(manager: EntityManager): DataSource | undefined {
  // TypeORM 0.3 calls it `connection`.
  const { dataSource, connection } = manager as { dataSource?: DataSource; connection?: DataSource };
  return dataSource ?? connection;
}
