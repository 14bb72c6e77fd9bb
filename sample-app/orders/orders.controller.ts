import {
  Body,
  Controller,
  Get,
  NotFoundException,
  Param,
  Post,
  StandardSchemaValidationPipe,
  UsePipes,
} from '@nestjs/common';
import { z } from 'zod';
import type { Order } from './order.entity.js';
import { type NewOrder, OrdersService } from './orders.service.js';

const newOrder = z.object({
  email: z.email().max(254),
  item: z.string().regex(/^\P{Cc}{1,100}$/u, 'Expected one line of 1 to 100 characters'),
  quantity: z.int().min(1).max(1000).default(1),
});

@Controller('orders')
@UsePipes(StandardSchemaValidationPipe)
export class OrdersController {
  constructor(private readonly orders: OrdersService) {}

  @Post()
  place(@Body({ schema: newOrder }) details: NewOrder): Promise<Order> {
    return this.orders.place(details);
  }

  @Get(':id')
  async show(@Param('id', { schema: z.coerce.number().pipe(z.int32()) }) id: number): Promise<Order> {
    const order = await this.orders.find(id);
    if (!order) throw new NotFoundException(`There is no order ${id}.`);
    return order;
  }
}
