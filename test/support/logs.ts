import { Logger, type LoggerService, type LogLevel } from '@nestjs/common';
import { onCleanup } from './cleanup.js';

export class Logs {
  readonly entries: { level: LogLevel; message: string }[] = [];

  /** The messages that contain `text` or match it, at one level or at any. */
  matching(text: string | RegExp, level?: LogLevel): string[] {
    return this.entries
      .filter((entry) => !level || entry.level === level)
      .map((entry) => entry.message)
      .filter((message) => (typeof text === 'string' ? message.includes(text) : text.test(message)));
  }

  get warnings(): string[] {
    return this.matching('', 'warn');
  }

  get errors(): string[] {
    return this.matching('', 'error');
  }

  get text(): string {
    return this.matching('').join('\n');
  }
}

const captures = new Set<Logs>();

const record = (level: LogLevel) => (message: unknown) => {
  if (process.env.TEST_LOGS) process.stderr.write(`${level}: ${String(message)}\n`);
  for (const logs of captures) logs.entries.push({ level, message: String(message) });
};

export const testLogger: LoggerService = {
  verbose: record('verbose'),
  debug: record('debug'),
  log: record('log'),
  warn: record('warn'),
  error: record('error'),
  fatal: record('fatal'),
};
Logger.overrideLogger(testLogger);

/** Collects what any Nest `Logger` in this process writes, from now until the test ends. */
export function captureLogs(): Logs {
  const logs = new Logs();
  Logger.overrideLogger(testLogger);
  captures.add(logs);
  onCleanup(() => captures.delete(logs));
  return logs;
}
