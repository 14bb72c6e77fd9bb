import { mkdir, readdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { transformFile } from '@swc/core';

const root = fileURLToPath(new URL('../../..', import.meta.url));
const options = JSON.parse(await readFile(new URL('swc.json', import.meta.url), 'utf8'));

export async function transpile(file) {
  return (await transformFile(file, options)).code;
}

/** Mirrors the project's TypeScript as JavaScript in `target`, where it can import itself by the package's name. */
export async function transpileProject(target) {
  const { name, version, type } = JSON.parse(await readFile(join(root, 'package.json'), 'utf8'));
  const exports = { '.': './lib/index.js', './package.json': './package.json', './*': './lib/*/index.js' };
  await write(join(target, 'package.json'), JSON.stringify({ name, version, type, exports }));
  await symlink(join(root, 'node_modules'), join(target, 'node_modules'));

  for (const folder of ['lib', 'test', 'sample-app']) {
    const files = await readdir(join(root, folder), { recursive: true });
    const sources = files.filter((file) => file.endsWith('.ts') && !/\.(spec|test|d)\.ts$|node_modules/.test(file));
    await Promise.all(
      sources.map(async (file) => {
        // A file that does not parse fails only the children that import it.
        const code = await transpile(join(root, folder, file)).catch(
          (error) => `throw new Error(${JSON.stringify(String(error))});`,
        );
        await write(join(target, folder, file.replace(/\.ts$/, '.js')), code);
      }),
    );
  }
  return target;
}

async function write(file, text) {
  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, text);
}
