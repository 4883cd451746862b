import { listAt, textAt } from '../model/json.js';
import type { KubeObject } from '../model/object.js';

/** How long a waiter must see the lock unchanged, on its own clock. The holder stops writing well before. */
export const EXPIRES_AFTER_MS = 20_000;
/** A longer gap between two looks counts as this much: the server may have been down, for the holder too. */
const LONGEST_GAP_MS = 2000;

/** What a waiting run has seen of a lock's renewals. */
export class Expiry {
  private beat: string | undefined;
  private lookedAt = performance.now();
  private unchangedFor = 0;
  private sawRenewal = false;

  /** To be told of each look. */
  hasPassed(lock: KubeObject): boolean {
    const [beat, lookedAt] = [textAt(lock, 'data', 'beat') ?? '', performance.now()];
    const gap = Math.min(lookedAt - this.lookedAt, LONGEST_GAP_MS);
    this.unchangedFor = beat === this.beat ? this.unchangedFor + gap : 0;
    this.sawRenewal ||= this.beat !== undefined && beat !== this.beat;
    [this.beat, this.lookedAt] = [beat, lookedAt];
    return this.unchangedFor >= EXPIRES_AFTER_MS;
  }

  /** By the server's clock and ours, which may disagree: a reason to keep watching, never to take the lock. */
  isLikely(lock: KubeObject): boolean {
    const writes = listAt(lock, 'metadata', 'managedFields').map((entry) => Date.parse(textAt(entry, 'time') ?? ''));
    return !this.sawRenewal && !writes.some((time) => Date.now() - time < EXPIRES_AFTER_MS);
  }
}
