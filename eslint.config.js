import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

// Imports point down this list, never up.
const layers = [
  ['dashboard', 'cli', 'testing'],
  ['health', 'module'],
  ['processors'],
  ['recurring', 'batches', 'admin'],
  ['queue', 'worker', 'maintenance'],
  ['telemetry'],
  ['wake-up'],
  ['storage'],
  ['config'],
  ['jobs'],
  ['support'],
];

const layerRules = layers.slice(1).map((folders, index) => ({
  files: folders.map((folder) => `lib/${folder}/**`),
  rules: {
    '@typescript-eslint/no-restricted-imports': [
      'error',
      {
        patterns: [
          {
            regex: `^(\\.\\./)+(${layers
              .slice(0, index + 1)
              .flat()
              .join('|')})/`,
            message: 'Imports point down the layers listed in eslint.config.js.',
            // The options name the types of the things that they configure.
            allowTypeImports: folders.includes('config'),
          },
        ],
      },
    ],
  },
}));

export default defineConfig(
  { ignores: ['**/dist', '**/.data', '**/*.generated.ts', 'coverage'] },
  js.configs.recommended,
  ts.configs.recommended,
  { rules: { 'no-undef': 'off', '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }] } },
  { files: ['test/**'], rules: { '@typescript-eslint/no-explicit-any': 'off' } },
  {
    files: ['lib/**/*.{ts,tsx}'],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/no-misused-promises': 'error',
    },
  },
  layerRules,
);
