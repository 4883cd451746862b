import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../kube/errors.js';

export interface Source {
  /** Reads afresh, and gives the version to watch from, if one can be had. */
  read(): Promise<string | undefined>;
  watch(resourceVersion: string): Promise<void>;
  /** Between two reads. */
  pause(): number;
}

/** Reads, then watches, and starts over when the watch ends. Where watching is not allowed, that makes it poll. */
export async function stayCurrent(source: Source, signal: AbortSignal): Promise<void> {
  let mayWatch = true;
  while (!signal.aborted) {
    try {
      const version = await source.read();
      if (mayWatch && version && !signal.aborted) await source.watch(version);
    } catch (error) {
      // Any other failure may pass, and each wait has its own deadline.
      if (hasCode(error, 403, 405)) mayWatch = false;
    }
    await sleep(source.pause(), undefined, { signal }).catch(() => undefined);
  }
}
