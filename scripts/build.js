// Builds dist/ as ESM and as CommonJS: ESM alone breaks a Nest 11 app's Jest, and CommonJS alone breaks an ESM app's.
import { spawnSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import './build-dashboard.js';

const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');

function compile(...options) {
  if (spawnSync(process.execPath, [tsc, ...options], { stdio: 'inherit' }).status !== 0) process.exit(1);
}

for (const format of ['esm', 'cjs']) rmSync(`dist/${format}`, { recursive: true, force: true });
compile();
compile('--module', 'commonjs', '--moduleResolution', 'bundler', '--outDir', 'dist/cjs', '--noCheck');
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');
