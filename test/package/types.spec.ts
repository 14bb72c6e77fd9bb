import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import { compileAgainstSource } from './type-errors.js';

test('the compiler accepts what app/types.ts does, and refuses each line that it marks', () => {
  const path = resolve('test/package/app/types.ts');
  expect(compileAgainstSource(new Map([[path, readFileSync(path, 'utf8')]]))(path)).toEqual([]);
});
