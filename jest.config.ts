import { readFileSync } from 'node:fs';
import type { Config } from 'jest';

const swcOptions = JSON.parse(readFileSync('test/support/typescript/swc.json', 'utf8'));

export default {
  roots: ['<rootDir>/lib', '<rootDir>/test', '<rootDir>/sample-app'],
  testMatch: ['**/*.spec.ts'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', swcOptions] },
  moduleNameMapper: {
    '^nestjs-solid-queue$': '<rootDir>/lib/index.ts',
    '^nestjs-solid-queue/(testing|dashboard)$': '<rootDir>/lib/$1/index.ts',
    '^(\\.{1,2}/.*)\\.js$': ['$1.js', '$1.ts'],
  },
  globalSetup: '<rootDir>/test/support/jest/global-setup.js',
  globalTeardown: '<rootDir>/test/support/jest/global-teardown.js',
  setupFilesAfterEnv: ['<rootDir>/test/support/jest/each-file.ts'],
  reporters: ['default', '<rootDir>/test/support/jest/summary-reporter.js'],
  // Tests mostly wait for servers, so more workers than cores still helps.
  maxWorkers: 3,
  // Jest never frees the ES modules of a finished file.
  workerIdleMemoryLimit: process.argv.some((flag) => ['-i', '--runInBand'].includes(flag)) ? undefined : '1500MB',
  testTimeout: 60_000,
} satisfies Config;
