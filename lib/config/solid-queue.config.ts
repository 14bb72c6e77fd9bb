import { registerAs } from '@nestjs/config';
import { readEnvironment } from './environment.js';
import type { SolidQueueOptions } from './options.js';

/** The `SOLID_QUEUE_*` variables as options, for `SolidQueueModule.forRootAsync(solidQueueConfig.asProvider())`. */
export const solidQueueConfig = registerAs('solidQueue', (): SolidQueueOptions => readEnvironment(process.env));
