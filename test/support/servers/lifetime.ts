import { spawn, type ChildProcess } from 'node:child_process';
import { chmodSync, mkdtempSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/**
 * Runs a shell script when this process ends, however it ends: the shell waits on a pipe that only we hold open.
 * Returns a function that calls it off.
 */
function whenThisProcessEnds(script: string, ...args: string[]): () => void {
  const shell = spawn('sh', ['-c', `read _; ${script}`, 'sh', ...args], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  shell.unref();
  (shell.stdin as Socket).unref();
  return () => shell.kill();
}

export function neverOutliveThisProcess(child: ChildProcess, signal: NodeJS.Signals): void {
  // A suspended process acts on no signal but KILL until it is continued.
  child.once('exit', whenThisProcessEnds('kill -s "$1" "$2"; kill -s CONT "$2"', signal.slice(3), String(child.pid)));
}

let scratch: string | undefined;

/** A new directory that is gone soon after this process is. */
export function makeTempDirectory(name: string): string {
  if (!scratch) {
    scratch = mkdtempSync(join(tmpdir(), 'solid-queue-test-'));
    chmodSync(scratch, 0o711);
    whenThisProcessEnds('sleep 2; rm -rf "$1"', scratch);
  }
  return mkdtempSync(join(scratch, `${name}-`));
}
