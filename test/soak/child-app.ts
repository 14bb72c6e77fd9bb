import { Module, type INestApplicationContext, type Provider } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { TypeOrmModule } from '@nestjs/typeorm';
import { SolidQueueModule, type SolidQueueOptions } from 'nestjs-solid-queue';
import { openLedger } from './ledger.js';
import { TIMING, type Orders } from './plan.js';

export const orders: Orders = JSON.parse(process.argv[2]!);
export const note = openLedger(orders.ledger, orders.number);

export async function boot(options: SolidQueueOptions, providers: Provider[] = []): Promise<INestApplicationContext> {
  @Module({
    imports: [
      TypeOrmModule.forRoot({ ...orders.database, retryAttempts: 0 }),
      SolidQueueModule.forRoot({ ...TIMING, redisUrl: orders.redisUrl, ...options }),
    ],
    providers,
  })
  class AppModule {}

  const app = await NestFactory.createApplicationContext(AppModule, { logger: ['warn', 'error', 'fatal'] });
  return app.enableShutdownHooks();
}
