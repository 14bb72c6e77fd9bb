import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { transpile } from './transpile.js';

export function resolve(specifier, context, next) {
  const source = specifier.replace(/^(\.\.?\/.*)\.js$/, '$1.ts');
  return next(source !== specifier && existsSync(new URL(source, context.parentURL)) ? source : specifier, context);
}

export async function load(url, context, next) {
  if (!url.endsWith('.ts')) return next(url, context);
  return { format: 'module', source: await transpile(fileURLToPath(url)), shortCircuit: true };
}
