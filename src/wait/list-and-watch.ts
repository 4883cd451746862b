import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../kube/errors.js';

/** How long a watch may be quiet before a read checks on it: at first, after a read that found news, and at most. */
const QUIET_MS = { first: 2000, shortest: 1000, longest: 5000 };

interface ListWatch {
  /** Gives the version to watch from, if one can be had. */
  list: () => Promise<string | undefined>;
  /** Calls `onEvent` for each event that arrives. */
  watch: (resourceVersion: string, onEvent: () => void) => Promise<void>;
  /** Reads what the watch covers while it stays open. Gives whether that was news, or undefined if nothing was read. */
  resync: () => Promise<boolean | undefined>;
  /** The milliseconds between two lists. */
  pause: () => number;
}

/** Some proxies accept a watch and hold its events back, or even its headers, which looks the same as no change. */
async function watchAndResync({ watch, resync }: ListWatch, version: string): Promise<void> {
  const ended = new AbortController();
  let heardAt = performance.now();
  const resyncWhenQuiet = async (): Promise<void> => {
    for (let allowed = QUIET_MS.first; ; heardAt = performance.now()) {
      for (let left = allowed; left > 0; left = heardAt + allowed - performance.now())
        await sleep(left, undefined, { signal: ended.signal });
      const wasNews = await resync().catch(() => false);
      if (wasNews !== undefined) allowed = wasNews ? QUIET_MS.shortest : Math.min(allowed * 2, QUIET_MS.longest);
    }
  };
  resyncWhenQuiet().catch(() => undefined);
  await watch(version, () => (heardAt = performance.now())).finally(() => ended.abort());
}

/** Lists, then watches, and starts over when the watch ends. Without permission to watch, that makes it poll. */
export async function listAndWatch(source: ListWatch, signal: AbortSignal): Promise<void> {
  let mayWatch = true;
  while (!signal.aborted) {
    try {
      const version = await source.list();
      if (mayWatch && version && !signal.aborted) await watchAndResync(source, version);
    } catch (error) {
      // Any other error may pass, and each wait has its own timeout.
      if (hasCode(error, 403, 405)) mayWatch = false;
    }
    await sleep(source.pause(), undefined, { signal }).catch(() => undefined);
  }
}

/** Resource versions count upwards. Where they are not numbers, none is taken for older. */
export function isOlder(version: string | undefined, than: string | undefined): boolean {
  return Number(version) < Number(than);
}
