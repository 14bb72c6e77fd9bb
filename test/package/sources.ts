import { cpSync, symlinkSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { tempDirectory } from '../support/index.js';
import { run } from './commands.js';

const GENERATED = ['.git', 'node_modules', 'dist', '.data', 'assets.generated.ts'];

/** A build empties dist/, which other tests may be using, so it happens in a copy. */
function copyOfCheckout(): string {
  const copy = tempDirectory();
  cpSync('.', copy, { recursive: true, filter: (path) => !GENERATED.includes(basename(path)) });
  return copy;
}

/** The path of the tarball that `npm pack` makes. */
export async function pack(): Promise<string> {
  const cwd = copyOfCheckout();
  symlinkSync(resolve('node_modules'), join(cwd, 'node_modules'));
  const { stdout } = await run(['npm', 'pack'], { cwd });
  return join(cwd, stdout.trim().split('\n').at(-1)!);
}

/** The URL of a repository that holds the checkout as it is now, committed or not. */
export async function gitUrl(): Promise<string> {
  const cwd = copyOfCheckout();
  const settings = ['user.name=test', 'user.email=test@example.com', 'commit.gpgSign=false'];
  const git = ['git', ...settings.flatMap((setting) => ['-c', setting])];
  for (const args of [['init'], ['add', '.'], ['commit', '--message', 'Test']]) await run([...git, ...args], { cwd });
  return `git+${pathToFileURL(cwd)}`;
}
