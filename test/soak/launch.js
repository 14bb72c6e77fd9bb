// Transpiles once, since the soak starts processes by the dozen.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { transpileProject } from '../support/typescript/transpile.js';

const build = mkdtempSync(join(tmpdir(), 'solid-queue-soak-'));
process.on('exit', () => rmSync(build, { recursive: true, force: true }));
await transpileProject(build);
await import(pathToFileURL(join(build, 'test/soak/main.js')));
