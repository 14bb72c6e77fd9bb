import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDirectory } from '../support/index.js';
import { run } from './commands.js';

/** An app as `nest new` makes it, with TypeORM added and without its linters. */
export interface AppKind {
  nest: 11 | 12;
  manifest: Record<string, unknown>;
  compilerOptions: object;
  /** Node's flags for the app's Jest. */
  jestFlags: string[];
  /** What Terminus reports when a queue is late. */
  lateStatus: string;
}

export interface InstalledApp {
  cwd: string;
  installOutput: string;
}

const NPM_SETTINGS = { npm_config_audit: 'false', npm_config_prefer_offline: 'true' };

const dependenciesOn = (nest: number) => ({
  ...Object.fromEntries(
    ['common', 'core', 'platform-express', 'testing', 'typeorm'].map((name) => [`@nestjs/${name}`, `^${nest}`]),
  ),
  '@types/node': '^24',
  jest: '^30',
  'reflect-metadata': '^0.2.2',
  rxjs: '^7.8.1',
});

const commonCompilerOptions = {
  module: 'nodenext',
  moduleResolution: 'nodenext',
  esModuleInterop: true,
  isolatedModules: true,
  declaration: true,
  emitDecoratorMetadata: true,
  experimentalDecorators: true,
  target: 'ES2023',
  outDir: './dist',
  skipLibCheck: true,
};

export const nest12: AppKind = {
  nest: 12,
  manifest: {
    type: 'module',
    dependencies: { ...dependenciesOn(12), typeorm: '^1', typescript: '^6' },
    jest: { rootDir: 'dist', transform: {} },
  },
  compilerOptions: { ...commonCompilerOptions, rootDir: 'src', strict: true, types: ['node'] },
  jestFlags: ['--experimental-vm-modules'],
  lateStatus: 'degraded',
};

export const nest11: AppKind = {
  nest: 11,
  manifest: {
    dependencies: { ...dependenciesOn(11), typeorm: '^0.3', typescript: '^5.7.3', 'ts-jest': '^29.2.5', mysql2: '^3' },
    jest: {
      moduleFileExtensions: ['js', 'json', 'ts'],
      rootDir: 'src',
      testRegex: '.*\\.spec\\.ts$',
      transform: { '^.+\\.(t|j)s$': 'ts-jest' },
      testEnvironment: 'node',
    },
  },
  compilerOptions: { ...commonCompilerOptions, baseUrl: './', strictNullChecks: true },
  jestFlags: [],
  lateStatus: 'up',
};

/** Makes the app, installs the package in it from `source`, and builds it. */
export async function installApp(kind: AppKind, source: string): Promise<InstalledApp> {
  const cwd = await createApp(kind);
  const installOutput = await installAsTheReadmeSays(cwd, kind, source);
  await run([process.execPath, 'node_modules/typescript/bin/tsc'], { cwd });
  return { cwd, installOutput };
}

/** Makes the app in a new directory, with its own dependencies installed. */
async function createApp(kind: AppKind): Promise<string> {
  const cwd = tempDirectory();
  writeFileSync(join(cwd, 'package.json'), JSON.stringify({ name: 'app', private: true, ...kind.manifest }));
  writeFileSync(join(cwd, 'tsconfig.json'), JSON.stringify({ compilerOptions: kind.compilerOptions }));
  mkdirSync(join(cwd, 'src'));
  for (const file of readdirSync('test/package/app')) {
    // Named otherwise here, or this project's Jest would run it.
    const name = file === 'checks.ts' ? 'app.spec.ts' : file;
    writeFileSync(join(cwd, 'src', name), readFileSync(join('test/package/app', file)));
  }
  await run(['npm', 'install'], { cwd, env: NPM_SETTINGS });
  return cwd;
}

/** Runs the README's install command for this version of Nest, with `source` for our name, and gives its output. */
async function installAsTheReadmeSays(cwd: string, { nest }: AppKind, source: string): Promise<string> {
  const line = new RegExp(`^(npm install nestjs-solid-queue.*?) +#.*Nest ${nest}`, 'm');
  const command = line.exec(readFileSync('README.md', 'utf8'))?.[1];
  if (!command) throw new Error(`README.md has no install command that matches ${line}.`);
  const words = command.split(' ').map((word) => (word === 'nestjs-solid-queue' ? source : word));
  return (await run(words, { cwd, env: NPM_SETTINGS })).output;
}
