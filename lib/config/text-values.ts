import { z } from 'zod';

// The environment and YAML files spell numbers and switches as text.

export function toNumber(value: unknown): unknown {
  return typeof value === 'string' && /^\s*[+-]?(\d+(\.\d*)?|\.\d+)\s*$/.test(value) ? Number(value) : value;
}

export function toBoolean(value: unknown): unknown {
  if (typeof value !== 'string') return value;
  if (/^(true|yes|on|1)$/i.test(value)) return true;
  return /^(false|no|off|0)$/i.test(value) ? false : value;
}

export const numeric = <T>(schema: z.ZodType<T>): z.ZodType<T> => z.preprocess(toNumber, schema);

export const onOrOff: z.ZodType<boolean> = z.preprocess(toBoolean, z.boolean());
