import { afterAll, afterEach, beforeEach } from '@jest/globals';
import { cleanUpTo, pendingCleanups } from '../cleanup.js';

// A developer's own settings must not point a test at their servers.
for (const name of Object.keys(process.env)) {
  if (name.startsWith('SOLID_QUEUE_') || name === 'DATABASE_URL') delete process.env[name];
}

let madeBeforeTest = 0;
beforeEach(() => {
  madeBeforeTest = pendingCleanups();
});
afterEach(() => cleanUpTo(madeBeforeTest));
afterAll(() => cleanUpTo(0));
