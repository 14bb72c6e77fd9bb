const cleanups: (() => unknown)[] = [];

/** Runs `cleanup` after this test, or after the file if called from `beforeAll`. The last registered runs first. */
export function onCleanup(cleanup: () => unknown): void {
  cleanups.push(cleanup);
}

export function pendingCleanups(): number {
  return cleanups.length;
}

export async function cleanUpTo(remaining: number): Promise<void> {
  const errors: unknown[] = [];
  for (const cleanup of cleanups.splice(remaining).reverse()) {
    try {
      await cleanup();
    } catch (error) {
      errors.push(error);
    }
  }
  if (errors.length) throw errors[0];
}
