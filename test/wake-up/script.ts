// Adds one job and closes at once, as a short script would. Takes the module's options as JSON.
import { NestFactory } from '@nestjs/core';
import { SolidQueue, SolidQueueModule } from 'nestjs-solid-queue';

const app = await NestFactory.createApplicationContext(
  { module: class Script {}, imports: [SolidQueueModule.forRoot({ ...JSON.parse(process.argv[2]), workers: false })] },
  { logger: ['warn', 'error'] },
);
const { id } = await app.get(SolidQueue).queue('mail').add('job', {});
await app.close();
process.send!({ type: 'added', id }, () => process.disconnect());
