import { expect } from '@jest/globals';
import { InvalidOptionsError } from '../../../lib/jobs/validation.js';

/** The message of the `InvalidOptionsError` that `action` must throw. */
export function refusal(action: () => unknown): string {
  try {
    action();
  } catch (error) {
    expect(error).toBeInstanceOf(InvalidOptionsError);
    return (error as Error).message;
  }
  throw new Error('It was accepted');
}
