import { setTimeout as sleep } from 'node:timers/promises';

export { sleep };

type Truthy<T> = Exclude<T, false | 0 | '' | null | undefined>;

/** Resolves with the condition's first truthy value. A throw counts as "not yet", and is reported on a timeout. */
export async function until<T>(
  condition: () => T | Promise<T>,
  { timeout = 20_000, interval = 10 } = {},
): Promise<Truthy<T>> {
  const deadline = performance.now() + timeout;
  // Made here, so that its stack names the caller.
  const failure = new Error(`Not true within ${timeout} ms: ${condition}`);
  for (;;) {
    try {
      const value = await condition();
      if (value) return value as Truthy<T>;
    } catch (error) {
      failure.cause = error;
    }
    if (performance.now() > deadline) throw failure;
    await sleep(interval);
  }
}

/** A promise that the test resolves, to hold a handler at a known point. */
export function gate<T = void>(): { opened: Promise<T>; open: (value: T) => void } {
  let open!: (value: T) => void;
  const opened = new Promise<T>((resolve) => (open = resolve));
  return { opened, open };
}
