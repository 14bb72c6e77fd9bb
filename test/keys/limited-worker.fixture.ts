import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Job, Processor, SolidQueueModule } from 'nestjs-solid-queue';

/** Reports each start, and runs the job until the parent names it. */
@Processor('q', { concurrency: 4 })
class Held {
  async process(job: Job<number>) {
    process.send({ type: 'started', label: job.data });
    await new Promise((resolve) =>
      process.on('message', (message: any) => message.end === job.data && resolve(undefined)),
    );
  }
}

const options = {
  dataSource: JSON.parse(process.env.DATA_SOURCE),
  heartbeatInterval: 200,
  aliveThreshold: 4000,
  pollingInterval: 50,
};

@Module({ imports: [SolidQueueModule.forRoot(options)], providers: [Held] })
class AppModule {}

await NestFactory.createApplicationContext(AppModule);
process.send('ready');
