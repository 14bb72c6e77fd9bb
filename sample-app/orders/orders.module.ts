import { Module } from '@nestjs/common';
import { TypeOrmModule } from '@nestjs/typeorm';
import { ConfirmationProcessor } from './confirmation.processor.js';
import { InvoiceProcessor } from './invoice.processor.js';
import { Order } from './order.entity.js';
import { OrdersController } from './orders.controller.js';
import { OrdersService } from './orders.service.js';

@Module({
  imports: [TypeOrmModule.forFeature([Order])],
  controllers: [OrdersController],
  providers: [OrdersService, ConfirmationProcessor, InvoiceProcessor],
})
export class OrdersModule {}
