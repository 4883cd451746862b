import { setTimeout as sleep } from 'node:timers/promises';

/** Repeats `check` until it neither throws nor gives `false`, and gives its result. At the timeout its error stands. */
export async function eventually<T>(check: () => T | Promise<T>, timeout = 30_000): Promise<T> {
  const deadline = Date.now() + timeout;
  for (let delay = 20; ; delay = Math.min(delay * 1.5, 250)) {
    try {
      const result = await check();
      if (result === false) throw new Error(`Still false after ${timeout} ms: ${check.toString()}`);
      return result;
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(delay);
  }
}
