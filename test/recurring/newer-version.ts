import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Processor, SolidQueueModule } from 'nestjs-solid-queue';

@Processor('other')
class Idle {
  process() {}
}

@Module({
  imports: [
    SolidQueueModule.forRoot({
      dataSource: JSON.parse(process.argv[2]!),
      heartbeatInterval: 100,
      aliveThreshold: 1000,
      recurring: { report: { schedule: 'every second', queue: 'ticks', name: 'new' } },
    }),
  ],
  providers: [Idle],
})
class NewerVersion {}

await NestFactory.createApplicationContext(NewerVersion);
process.send!({ type: 'started' });
