import { expect } from '@jest/globals';
import { createDatabase, needs, until } from '../support/index.js';
import { bootClient, loadChild, spawnWorker } from './cast.js';

needs('postgres').describe('on default settings', () => {
  needs().test(
    "a killed worker's jobs start again within 30 s, and only a process with no shutdown hooks warns",
    async () => {
      const database = await createDatabase();
      const client = await bootClient(database);
      const production = { env: { NODE_ENV: 'production' } };
      const [first, second, third] = await Promise.all([loadChild(), loadChild(production), loadChild(production)]);
      const victim = await spawnWorker(database, { options: {} }, first);
      const id = await client.add('hold');
      await victim.noted('ran', id);
      const careful = await spawnWorker(database, { options: {}, shutdownHooks: true }, second);
      const careless = await spawnWorker(database, { options: {} }, third);

      await victim.child.kill();
      await until(() => careful.notes('ran', id)[0] ?? careless.notes('ran', id)[0], { timeout: 30_000 });

      expect(careless.child.output.match(/shutdown\.no_hooks.*enableShutdownHooks/g)).toHaveLength(1);
      expect(careful.child.output).not.toContain('shutdown.no_hooks');
    },
    90_000,
  );
});
