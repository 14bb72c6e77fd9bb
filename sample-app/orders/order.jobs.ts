import { defineJob } from 'nestjs-solid-queue';
import { z } from 'zod';

const schema = z.object({ orderId: z.int() });

export const ConfirmOrder = defineJob({
  queue: 'critical',
  name: 'confirm-order',
  schema,
  attempts: 5,
  timeout: '10s',
});

export const WriteInvoice = defineJob({ queue: 'background', name: 'write-invoice', schema, attempts: 3 });
