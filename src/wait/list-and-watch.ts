import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../kube/errors.js';

interface ListWatch {
  /** Gives the version to watch from, if one can be had. */
  list: () => Promise<string | undefined>;
  watch: (resourceVersion: string) => Promise<void>;
  /** The milliseconds between two lists. */
  pause: () => number;
}

/** Lists, then watches, and starts over when the watch ends. Without permission to watch, that makes it poll. */
export async function listAndWatch({ list, watch, pause }: ListWatch, signal: AbortSignal): Promise<void> {
  let mayWatch = true;
  while (!signal.aborted) {
    try {
      const version = await list();
      if (mayWatch && version && !signal.aborted) await watch(version);
    } catch (error) {
      // Any other error may pass, and each wait has its own timeout.
      if (hasCode(error, 403, 405)) mayWatch = false;
    }
    await sleep(pause(), undefined, { signal }).catch(() => undefined);
  }
}
