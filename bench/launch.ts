// `node launch.ts <entry> [arguments]` transpiles a snapshot of the sources, then runs bench/<entry>.ts from it.
// Types are not checked, and an edit made during a run cannot change what the run measures.
import { globSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { transpile } from '../test/support/typescript/transpile.js';

const root = dirname(import.meta.dirname);
const dist = join(root, 'bench', 'dist');
mkdirSync(dist, { recursive: true });
const snapshot = mkdtempSync(join(dist, 'run-'));
process.on('exit', () => rmSync(snapshot, { recursive: true }));
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

// The package's own dependencies are found before the peers', so there is one copy of Nest, TypeORM and pg.
symlinkSync(join(root, 'node_modules'), join(snapshot, 'node_modules'));
symlinkSync(join(root, 'package.json'), join(snapshot, 'package.json'));

async function build(source: string): Promise<void> {
  // A file that does not parse fails only what imports it.
  const code = await transpile(join(root, source)).catch((error) => `throw new Error(${JSON.stringify(`${error}`)});`);
  const output = join(snapshot, source.replace(/\.ts$/, '.js'));
  mkdirSync(dirname(output), { recursive: true });
  writeFileSync(output, code);
}

const sources = globSync('{lib,test/support,bench}/**/*.ts', {
  cwd: root,
  exclude: ['bench/node_modules', 'bench/dist'],
});
await Promise.all(sources.map(build));

process.env.BENCH_ROOT = root;
process.env.NODE_COMPILE_CACHE = join(dist, 'compile-cache');
const [entry] = process.argv.splice(2, 1);
await import(pathToFileURL(join(snapshot, 'bench', `${entry}.js`)).href);
