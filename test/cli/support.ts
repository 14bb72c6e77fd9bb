import { type ChildOptions, startChild } from '../support/children.js';

/** Starts the real command, with none of this machine's settings. */
export function startCli(args: string[], { env, ...options }: ChildOptions = {}) {
  return startChild('lib/cli/main.ts', { ...options, args, env: { DATABASE_URL: undefined, ...env } });
}

export async function cli(args: string[], env?: NodeJS.ProcessEnv) {
  const child = await startCli(args, { env });
  const { code } = await child.exited;
  const { stdout, stderr, output } = child;
  return { code, stdout, stderr, output, json: args.includes('--json') ? JSON.parse(stdout) : undefined };
}
