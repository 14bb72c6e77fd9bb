import { Logger } from '@nestjs/common';

const logger = new Logger('SolidQueue');

/** Escapes control characters, so that a name or an error's text cannot forge a log line. */
function line(event: string, message: string): string {
  const escaped = message.replace(
    /[\p{Cc}\u2028\u2029]/gu,
    (character) => `\\u{${character.charCodeAt(0).toString(16)}}`,
  );
  return `solid_queue.${event}: ${escaped}`;
}

/** Every line starts with a stable event name, such as `solid_queue.wake_up.unavailable`, to search and alert on. */
export const log = {
  debug: (event: string, message: string): void => logger.debug(line(event, message)),
  info: (event: string, message: string): void => logger.log(line(event, message)),
  warn: (event: string, message: string): void => logger.warn(line(event, message)),
  error: (event: string, message: string): void => logger.error(line(event, message)),
};

/** Describes an infrastructure error for logs and health. Not for a handler's error, whose text may quote job data. */
export function describeError(error: unknown): string {
  // A refused connection to a host with two addresses is an AggregateError with a code and no message.
  const { message, code } = Object(error) as { message?: string; code?: string };
  return String(message || code || error).replace(/\/\/\S*@/g, '//***@');
}
