import { afterEach, beforeAll, expect, jest, test } from '@jest/globals';
import { Test, type TestingModule } from '@nestjs/testing';
import { SolidQueue, UnrecoverableError } from 'nestjs-solid-queue';
import { createTestJob, SolidQueueTester, SolidQueueTestingModule } from 'nestjs-solid-queue/testing';
import { DataSource } from 'typeorm';
import { createDatabase, onCleanup, setEnv } from '../../test/support/index.js';
import { AppModule } from '../app.module.js';
import { InvoiceProcessor } from './invoice.processor.js';
import { Order } from './order.entity.js';
import { OrdersService } from './orders.service.js';

const teapots = { email: 'ada@example.com', item: 'teapot', quantity: 2 };

let app: TestingModule;
let orders: OrdersService;
let tester: SolidQueueTester;

beforeAll(async () => {
  setEnv({ DATABASE_URL: (await createDatabase()).url });
  app = await Test.createTestingModule({ imports: [AppModule, SolidQueueTestingModule] }).compile();
  await app.init();
  orders = app.get(OrdersService);
  tester = app.get(SolidQueueTester);
  onCleanup(() => app.close());
});

afterEach(async () => {
  jest.restoreAllMocks();
  await tester.clear();
  await app.get(DataSource).manager.clear(Order);
});

test('placing an order adds its two jobs', async () => {
  const { id } = await orders.place(teapots);

  expect(await tester.enqueued()).toMatchObject([
    { queue: 'critical', name: 'confirm-order', data: { orderId: id } },
    { queue: 'background', name: 'write-invoice', data: { orderId: id } },
  ]);
});

test('the jobs confirm and invoice the order', async () => {
  const { id } = await orders.place(teapots);
  await tester.drain();

  expect(await orders.find(id)).toMatchObject({ confirmed: true, invoice: `Invoice ${id}: 2 x teapot` });
});

test('if the second job cannot be added, neither the order nor the first job is kept', async () => {
  const jobs = app.get(SolidQueue);
  const add = jobs.add.bind(jobs);
  jest.spyOn(jobs, 'add').mockImplementationOnce(add).mockRejectedValueOnce(new Error('disk full'));

  await expect(orders.place(teapots)).rejects.toThrow('disk full');
  expect(await tester.enqueued()).toEqual([]);
  expect(await app.get(DataSource).manager.count(Order)).toBe(0);
});

test('an invoice for a deleted order is not retried', async () => {
  await expect(app.get(InvoiceProcessor).write(createTestJob({ orderId: 404 }))).rejects.toThrow(UnrecoverableError);
});
