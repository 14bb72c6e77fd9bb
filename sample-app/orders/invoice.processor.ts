import { Logger } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { type JobOf, Process, Processor, UnrecoverableError } from 'nestjs-solid-queue';
import { Repository } from 'typeorm';
import { Order } from './order.entity.js';
import { WriteInvoice } from './order.jobs.js';

@Processor('background')
export class InvoiceProcessor {
  private readonly logger = new Logger(InvoiceProcessor.name);

  constructor(@InjectRepository(Order) private readonly orders: Repository<Order>) {}

  /** What it returns is stored as the job's result. */
  @Process(WriteInvoice)
  async write({ data }: JobOf<typeof WriteInvoice>): Promise<string> {
    const order = await this.orders.findOneBy({ id: data.orderId });
    if (!order) throw new UnrecoverableError(`Order ${data.orderId} no longer exists.`);

    const invoice = `Invoice ${order.id}: ${order.quantity} x ${order.item}`;
    await this.orders.update(order.id, { invoice });
    this.logger.log(`Invoiced order ${order.id}`);
    return invoice;
  }
}
