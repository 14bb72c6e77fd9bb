import type { OpenDriver } from '../contenders/driver.js';
import type { Reply, Request } from './child.js';
import { Workload } from './workload.js';

const driver = import(`../contenders/${process.argv[2]}.js`) as Promise<{ open: OpenDriver }>;
const workload = new Workload(async (...args) => (await driver).open(...args));

async function answer({ id, method, args }: Request): Promise<Reply> {
  try {
    return { id, value: await Reflect.apply(workload[method], workload, args) };
  } catch (error) {
    return { id, error: error instanceof Error ? (error.stack ?? error.message) : String(error) };
  }
}

process.on('message', async (request: Request) => process.send!(await answer(request)));
process.on('disconnect', () => process.exit());
