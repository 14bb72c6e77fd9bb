import type { Driver, Target } from './driver.js';
import { bootApp } from './nest-app.js';

/** The baseline for memory: the same app with no queue in it. */
export async function open(target: Target): Promise<Driver> {
  const app = await bootApp(target, {});
  const refuse = (): Promise<never> => Promise.reject(new Error('The bare app has no queue.'));
  return {
    add: refuse,
    addBulk: refuse,
    start: refuse,
    stop: refuse,
    unfinished: refuse,
    history: refuse,
    close: () => app.close(),
  };
}
