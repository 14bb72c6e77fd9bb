import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { tempDirectory } from '../support/index.js';
import { run } from './commands.js';

const succeeds = (program: string, ...args: string[]) => spawnSync(program, args, { timeout: 60_000 }).status === 0;

export const hasRegistry = (): boolean =>
  succeeds('npm', 'view', 'reflect-metadata', 'version', '--prefer-online', '--fetch-retries=0');

export const thisMajor = parseInt(process.versions.node);
export const otherMajor = thisMajor === 20 ? 24 : 20;

export const hasOtherNode = (): boolean => Boolean(process.env.TEST_NODE_BIN) || succeeds('micromamba', '--version');

/** The path of the other supported Node: the one in TEST_NODE_BIN, or else conda-forge's. */
export async function otherNode(): Promise<string> {
  if (process.env.TEST_NODE_BIN) return join(process.env.TEST_NODE_BIN, 'node');
  const cwd = tempDirectory();
  const prefix = join(cwd, 'node');
  await run(['micromamba', 'create', '-y', '-p', prefix, '-c', 'conda-forge', `nodejs=${otherMajor}`], { cwd });
  return join(prefix, 'bin', 'node');
}
