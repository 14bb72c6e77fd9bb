export type { DrainOptions, DrainResult } from './drain.js';
export { SolidQueueTester } from './solid-queue-tester.js';
export { SolidQueueTestingModule } from './solid-queue-testing.module.js';
export { createTestJob, TestJob, type TestJobOptions } from './test-job.js';
