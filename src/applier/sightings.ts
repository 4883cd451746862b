// When each ready object was last seen, so that the verification reads only what may have changed.
import type { KubeObject } from '../model/object.js';
import type { Apply } from '../plan/index.js';

/** Nothing can be read at the very moment of the verdict. A quick run is over within this time, and reads nothing twice. */
const FRESH_MS = 1000;

export interface Sighting {
  apply: Apply;
  /** When it was asked for. An answer may be as old as its request. */
  seenAt: number;
  /** As `versionOf` gives it: the last at which the object is known to have been as declared. */
  checkedVersion: string;
  seenVersion: string;
}

/** It changes with each edit. Where there is a generation, it does not change with the status. */
export function versionOf({ metadata }: KubeObject): string {
  return `${metadata.uid}/${metadata.generation ?? metadata.resourceVersion}`;
}

export class Sightings {
  private readonly byKey = new Map<string, Sighting>();
  /** When the last wait for a rollout, a hook or a deletion ended. */
  waitedUntil = 0;

  add(sighting: Sighting): void {
    this.byKey.set(sighting.apply.key, sighting);
  }

  all(): Sighting[] {
    return [...this.byKey.values()];
  }

  /** Those that were seen before time passed, or that changed while they were awaited. */
  stale(): Sighting[] {
    const since = Math.max(performance.now() - FRESH_MS, this.waitedUntil);
    return this.all().filter(
      ({ seenAt, seenVersion, checkedVersion }) => seenAt < since || seenVersion !== checkedVersion,
    );
  }
}
