import { spawn } from 'node:child_process';
import { Child, onCleanup } from '../support/index.js';

export interface CommandOptions {
  cwd: string;
  env?: NodeJS.ProcessEnv;
}

/** Starts a program that is killed after the test. */
export function start([program, ...args]: string[], { cwd, env }: CommandOptions): Child {
  const options = { cwd, env: { ...process.env, NODE_ENV: undefined, NO_COLOR: '1', ...env } };
  const child = new Child(spawn(program!, args, options));
  child.process.on('error', (error) => (child.stderr += error.message));
  onCleanup(() => child.kill());
  return child;
}

/** Runs a program to its end, and throws with its output if it fails. */
export async function run(command: string[], options: CommandOptions): Promise<Child> {
  const child = start(command, options);
  const { code, signal } = await child.exited;
  if (code !== 0) throw new Error(`${command.join(' ')} ended with ${code ?? signal}:\n${child.output}`);
  return child;
}
