import { Logger } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { type JobOf, Process, Processor } from 'nestjs-solid-queue';
import { Repository } from 'typeorm';
import { Order } from './order.entity.js';
import { ConfirmOrder } from './order.jobs.js';

@Processor('critical')
export class ConfirmationProcessor {
  private readonly logger = new Logger(ConfirmationProcessor.name);

  constructor(@InjectRepository(Order) private readonly orders: Repository<Order>) {}

  // Delivery is at least once, so a handler does what is safe to do twice.
  @Process(ConfirmOrder)
  async confirm({ data }: JobOf<typeof ConfirmOrder>): Promise<void> {
    await this.orders.update(data.orderId, { confirmed: true });
    this.logger.log(`Confirmed order ${data.orderId}`);
  }
}
