import { Module } from '@nestjs/common';
import { TerminusModule } from '@nestjs/terminus';
import { SolidQueueModule } from 'nestjs-solid-queue';
import { SolidQueueDashboardModule } from 'nestjs-solid-queue/dashboard';
import { DatabaseModule } from './database/database.module.js';
import { HealthController } from './health.controller.js';
import { OrdersModule } from './orders/orders.module.js';

@Module({
  imports: [
    DatabaseModule,
    TerminusModule,
    SolidQueueModule.forRoot({
      // Signals wake both at once. Polling is the fallback, so it sets how long a job can wait when one is lost.
      workers: [
        { queues: 'critical', concurrency: 5, pollingInterval: '50ms', adaptivePolling: { maxInterval: '500ms' } },
        { queues: 'background', concurrency: 2, pollingInterval: '1s', adaptivePolling: { maxInterval: '10s' } },
      ],
    }),
    SolidQueueDashboardModule.register({
      path: 'jobs',
      basicAuth: { username: 'admin', password: process.env.DASHBOARD_PASSWORD ?? 'sample' },
    }),
    OrdersModule,
  ],
  controllers: [HealthController],
})
export class AppModule {}
