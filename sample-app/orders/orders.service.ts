import { Injectable } from '@nestjs/common';
import { SolidQueue } from 'nestjs-solid-queue';
import { DataSource } from 'typeorm';
import { Order } from './order.entity.js';
import { ConfirmOrder, WriteInvoice } from './order.jobs.js';

export type NewOrder = Pick<Order, 'email' | 'item' | 'quantity'>;

@Injectable()
export class OrdersService {
  constructor(
    private readonly db: DataSource,
    private readonly jobs: SolidQueue,
  ) {}

  /** One transaction, so there is never an order without its jobs, nor a job without its order. */
  place(details: NewOrder): Promise<Order> {
    return this.db.transaction(async (manager) => {
      const order = await manager.save(manager.create(Order, details));
      await this.jobs.add(ConfirmOrder, { orderId: order.id }, { manager });
      await this.jobs.add(WriteInvoice, { orderId: order.id }, { manager });
      return order;
    });
  }

  find(id: number): Promise<Order | null> {
    return this.db.manager.findOneBy(Order, { id });
  }
}
