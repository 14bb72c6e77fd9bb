import { z } from 'zod';
import { JOB_STATES } from '../jobs/job-record.js';
import { validate } from '../jobs/validation.js';

const time = z.iso.datetime({ error: 'a time such as 2030-01-31T09:00:00Z' }).transform((text) => new Date(text));

/** The service checks the names themselves. */
export const filterSchema = z.strictObject({
  queue: z.string().optional(),
  name: z.string().optional(),
  state: z.enum(JOB_STATES).optional(),
  key: z.string().optional(),
  batchId: z.string().optional(),
  since: time.optional(),
  until: time.optional(),
});

export type Filter = z.input<typeof filterSchema>;

export type Endpoint<Input, Output> = (input: Input) => Promise<Output>;

/** A view or an action, which checks its input before it runs. */
export function endpoint<Shape extends z.ZodRawShape, Output>(
  shape: Shape,
  run: (input: z.output<z.ZodObject<Shape>>) => Promise<Output>,
): Endpoint<z.input<z.ZodObject<Shape>>, Output> {
  const schema = z.strictObject(shape) as z.ZodType<z.output<z.ZodObject<Shape>>>;
  return (input) => run(validate(schema, input, 'request'));
}
