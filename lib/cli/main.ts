#!/usr/bin/env node
import { CommanderError } from 'commander';
import { describeFailure, UsageError } from './output.js';
import { createProgram } from './program.js';

const program = createProgram();

program.parseAsync().catch((error: unknown) => {
  const isUsage = error instanceof CommanderError || error instanceof UsageError;
  if (error instanceof CommanderError && error.exitCode === 0) return;
  const message = describeFailure(error);
  if (program.opts().json) process.stdout.write(`${JSON.stringify({ error: message })}\n`);
  // Commander has printed its own. An app that failed to boot may have left connections open, hence the exit.
  process.stderr.write(error instanceof CommanderError ? '' : `error: ${message}\n`, () =>
    process.exit(isUsage ? 2 : 1),
  );
});
