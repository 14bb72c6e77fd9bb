import { Controller, Get, Module, Post, Query } from '@nestjs/common';
import { ConfigModule } from '@nestjs/config';
import { HealthCheck, HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { TypeOrmModule } from '@nestjs/typeorm';
import {
  InjectQueue,
  Job,
  Processor,
  Queue,
  SolidQueue,
  solidQueueConfig,
  SolidQueueHealthIndicator,
  SolidQueueModule,
} from 'nestjs-solid-queue';
import { SolidQueueDashboardModule } from 'nestjs-solid-queue/dashboard';
import { DataSource } from 'typeorm';

@Processor('mail')
class MailProcessor {
  process(job: Job<{ to: string }>) {
    console.log(`Welcomed ${job.data.to}`);
    return { sentTo: job.data.to };
  }
}

@Controller()
class AppController {
  constructor(
    @InjectQueue('mail') private readonly mail: Queue,
    private readonly solidQueue: SolidQueue,
    private readonly db: DataSource,
    private readonly health: HealthCheckService,
    private readonly indicator: SolidQueueHealthIndicator,
  ) {}

  @Post('welcome')
  async welcome(@Query('to') to: string) {
    const { id } = await this.db.transaction((manager) => this.mail.add('welcome', { to }, { manager }));
    return this.solidQueue.waitFor(id);
  }

  @Post('unhandled')
  unhandled() {
    return this.solidQueue.queue('unhandled').add('waits');
  }

  @Get('health')
  @HealthCheck()
  check() {
    return this.health.check([() => this.indicator.isHealthy('queue', { maxQueueLatency: 1 })]);
  }
}

@Module({
  imports: [
    ConfigModule.forRoot(),
    TypeOrmModule.forRoot({ type: 'postgres', url: process.env.DATABASE_URL }),
    TerminusModule,
    SolidQueueModule.forRootAsync(solidQueueConfig.asProvider()),
    SolidQueueModule.registerQueue({ name: 'mail' }),
    SolidQueueDashboardModule.register({ path: 'jobs', basicAuth: { username: 'admin', password: 'secret' } }),
  ],
  controllers: [AppController],
  providers: [MailProcessor],
})
export class AppModule {}
