// When the lock of another run counts as dead. The clock of one machine is never compared with that of another.
import type { ConfigMap } from '../kube/types.js';

/** How long a waiting run must see the lock unchanged, on its own clock. The holder stops writing well before. */
export const EXPIRES_AFTER_MS = 20_000;
/**
 * The age, by the server's clock, from which a lock is taken without watching it. A younger one may be that of a run that
 * has sat out an outage, which it does for a minute.
 */
const ABANDONED_AFTER_MS = 75_000;
/** A longer gap between two reads counts as this much: the server may have been down, for the holder too. */
const LONGEST_GAP_MS = 2000;

/** When the lock was last written, by the server's clock. That is cut to whole seconds, so this rounds up. */
export function renewTimeOf({ metadata }: ConfigMap): number | undefined {
  const times = (metadata.managedFields ?? []).flatMap(({ time }) => (time ? Date.parse(time) + 1000 : []));
  return times.length > 0 ? Math.max(...times) : undefined;
}

/** What a waiting run has seen of a lock's renewals. */
export class Expiry {
  private beat: string | undefined;
  private readAt = performance.now();
  private unchangedFor = 0;
  /** Of the lock as it was first seen, by the server's clock. Undefined when the server does not say. */
  private age: number | undefined;
  private sawRenewal = false;

  /** `askServerTime` gives the time that the server would put on a write of the lock now. */
  constructor(private readonly askServerTime: () => Promise<number | undefined>) {}

  /** To be told of each read. */
  async hasPassed(lock: ConfigMap): Promise<boolean> {
    const [beat, readAt, isFirst] = [lock.data?.beat ?? '', performance.now(), this.beat === undefined];
    this.unchangedFor = beat === this.beat ? this.unchangedFor + Math.min(readAt - this.readAt, LONGEST_GAP_MS) : 0;
    this.sawRenewal ||= !isFirst && beat !== this.beat;
    [this.beat, this.readAt] = [beat, readAt];
    if (isFirst) {
      const [renewed, now] = [renewTimeOf(lock), await this.askServerTime()];
      this.age = renewed && now && now - renewed;
    }
    return this.unchangedFor >= EXPIRES_AFTER_MS || (!this.sawRenewal && (this.age ?? 0) >= ABANDONED_AFTER_MS);
  }

  /** A reason to keep waiting, never to take the lock. */
  get isLikely(): boolean {
    return !this.sawRenewal && (this.age ?? Infinity) + this.unchangedFor >= EXPIRES_AFTER_MS;
  }
}
