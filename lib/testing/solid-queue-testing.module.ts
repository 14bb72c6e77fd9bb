import { Global, Module } from '@nestjs/common';
import { Workers } from '../module/workers.js';
import { SolidQueueTester } from './solid-queue-tester.js';

/** Import it beside the app's module. Workers then stay stopped, and `SolidQueueTester` runs jobs on request. */
@Global()
@Module({ providers: [SolidQueueTester], exports: [SolidQueueTester] })
export class SolidQueueTestingModule {
  /** @internal */
  constructor(workers: Workers) {
    workers.held = true;
  }
}
