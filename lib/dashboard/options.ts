import type { CanActivate, ModuleMetadata, Type } from '@nestjs/common';
import { z } from 'zod';
import { InvalidOptionsError, validate } from '../jobs/validation.js';
import type { Redact } from './payloads.js';

export interface Credentials {
  username: string;
  password: string;
}

export interface SolidQueueDashboardOptions {
  /** Below the app's global prefix. Default: `'solid-queue'`. */
  path?: string;
  /** Each must allow a request, as with `@UseGuards`. */
  guards?: readonly (Type<CanActivate> | CanActivate)[];
  /** With `guards` as well, a request has to pass both. */
  basicAuth?: Credentials;
  /** Refuses every change, and hides the buttons. */
  readOnly?: boolean;
  /** Hides payloads: `true` for all, the names of keys at any depth, or a function that returns what to show. */
  redact?: Redact;
  /** Modules that provide what the guards inject. */
  imports?: ModuleMetadata['imports'];
  /** Put on the dashboard's controller and its handlers for guards to read, such as `Roles('admin')`. */
  decorators?: readonly (ClassDecorator & MethodDecorator)[];
}

const PATH_RULE = "a path such as 'admin/jobs', made of letters, digits and . _ ~ -";
const isFunction = (value: unknown): boolean => typeof value === 'function';
// Early releases of Nest 11 pass over a guard with no `canActivate`, which would leave the dashboard open.
const isGuard = (value: unknown): boolean =>
  isFunction(Object(typeof value === 'function' ? value.prototype : value).canActivate);

const schema = z.strictObject({
  path: z
    .string(PATH_RULE)
    .regex(/^\/?[\w.~-]+(\/[\w.~-]+)*\/?$/, PATH_RULE)
    .optional(),
  guards: z.array(z.custom(isGuard, 'a guard class or instance, with a canActivate method')).optional(),
  basicAuth: z.unknown().optional(),
  readOnly: z.boolean().optional(),
  redact: z
    .custom(
      (value) =>
        typeof value === 'boolean' ||
        isFunction(value) ||
        (Array.isArray(value) && value.every((key) => typeof key === 'string')),
      'true, a list of key names or a function',
    )
    .optional(),
  imports: z.array(z.unknown()).optional(),
  decorators: z.array(z.custom(isFunction, "a decorator, such as Roles('admin')")).optional(),
});

export function checkOptions(options: SolidQueueDashboardOptions): void {
  validate(schema, options, 'dashboard options');
  if (options.basicAuth !== undefined) checkCredentials(options.basicAuth);
  else if (!options.guards?.length) {
    throw new InvalidOptionsError(
      'The dashboard shows and changes jobs, so it needs `guards` or `basicAuth: { username, password }`, but it was given neither.',
    );
  }
}

/** Apart from the schema, whose messages quote the value. */
function checkCredentials(credentials: Partial<Credentials> | null): void {
  for (const field of ['username', 'password'] as const) {
    if (typeof credentials?.[field] === 'string' && credentials[field] !== '') continue;
    throw new InvalidOptionsError(
      `Invalid dashboard options: basicAuth.${field} is missing, empty or not a string. If it comes from an environment variable, set that.`,
    );
  }
}
