import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ONLY_IF_ABSENT, type Address, type Cluster, type RequestOptions } from '../cluster/api.js';
import { ApiError, hasCode, ignoring } from '../kube/errors.js';
import { CONFIG_MAPS } from '../kube/resources.js';
import { formatDuration } from '../model/duration.js';
import { UserError } from '../model/errors.js';
import { textAt } from '../model/json.js';
import type { KubeObject } from '../model/object.js';
import { EXPIRES_AFTER_MS, Expiry } from './expiry.js';
import { companionOf, describeInventory } from './inventory.js';

const RENEW_EVERY_MS = 4000;
/** How long after sending a renewal its holder may start a write. */
const TRUSTED_FOR_MS = 12_000;
const LOOK_EVERY_MS = 300;
const MOST_REFUSED_RENEWALS = 200;

export interface LockOptions {
  /** Tells a waiting run who this is. */
  holder: string;
  timeout: number;
  signal: AbortSignal;
  /** Writes to the lock outlive `signal`: one cut short would leave a lock that nobody frees. */
  cleanupSignal: AbortSignal;
  onWait: (message: string) => void;
  onLost: (error: UserError) => void;
}

interface Moment {
  monotonic: number;
  wall: number;
}

function now(): Moment {
  return { monotonic: performance.now(), wall: Date.now() };
}

/** A ConfigMap that one run at a time holds, by renewing it. Who may write never depends on two clocks agreeing. */
export class Lock {
  private readonly token = randomUUID();
  private readonly address: Address;
  private readonly request: RequestOptions;
  private held: KubeObject | undefined;
  private confirmedAt = now();
  private lost: UserError | undefined;
  private renewal: Promise<void> | undefined;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly cluster: Cluster,
    private readonly inventory: Address,
    private readonly options: LockOptions,
  ) {
    this.address = companionOf(inventory, 'lock');
    this.request = { urgent: true, signal: options.cleanupSignal };
  }

  get isHeld(): boolean {
    return this.held !== undefined;
  }

  /** From then on, the cluster sends no write unless the lock is known to be held. */
  async acquire(): Promise<void> {
    this.options.signal.throwIfAborted();
    if (!(await this.claim(undefined))) await this.queue();
    this.cluster.guardWrites(() => this.confirm());
    // A renewal that fails is tried again; `confirm` decides when that matters.
    this.timer = setInterval(() => void this.renew().catch(() => undefined), RENEW_EVERY_MS).unref();
  }

  async release(): Promise<void> {
    clearInterval(this.timer);
    await this.renewal?.catch(() => undefined);
    if (!this.lost) this.cluster.guardWrites(undefined);
    let lock = this.held;
    this.held = undefined;
    for (let attempt = 0; attempt < 3 && lock && this.isOurs(lock); attempt++) {
      const { uid = '', resourceVersion } = lock.metadata;
      try {
        await this.cluster.delete(CONFIG_MAPS, { ...this.address, uid, resourceVersion }, this.request);
        return;
      } catch (error) {
        if (!hasCode(error, 409)) throw error;
        lock = await this.look();
      }
    }
  }

  private async queue(): Promise<void> {
    const { timeout, signal, onWait } = this.options;
    const started = performance.now();
    const expiry = new Expiry();
    let announced: string | undefined;
    for (; ; await sleep(LOOK_EVERY_MS, undefined, { signal })) {
      const lock = await this.look();
      if ((!lock || this.isOurs(lock) || expiry.hasPassed(lock)) && (await this.claim(lock))) return;

      const holder = textAt(lock, 'data', 'holder') ?? 'another run';
      if (lock && holder !== announced) {
        onWait(`Waiting for the lock on ${describeInventory(this.inventory)}, held by ${holder}.`);
        announced = holder;
      }
      // Were a short timeout to end the wait for a dead run's lock, no run would ever take that over.
      if (timeout > 0 && performance.now() - started >= timeout && !(lock && expiry.isLikely(lock))) {
        throw new UserError(
          `The lock on ${describeInventory(this.inventory)} is still held by ${holder} after ${formatDuration(timeout)}. ` +
            `Raise lock-timeout to wait longer. The lock of a run that has died expires after ${formatDuration(EXPIRES_AFTER_MS)}.`,
        );
      }
    }
  }

  private async look(): Promise<KubeObject | undefined> {
    const lock = await this.cluster.get(CONFIG_MAPS, this.address, this.request);
    if (!lock || textAt(lock, 'data', 'token')) return lock;
    throw new UserError(
      `ConfigMap ${this.address.namespace}/${this.address.name} is in the way of the inventory's lock.`,
    );
  }

  private isOurs(lock: KubeObject): boolean {
    return textAt(lock, 'data', 'token') === this.token;
  }

  /**
   * Writes the lock if it is still as `seen`, or still absent. An apply takes the rights to create and to patch, so a
   * user who could not save the inventory is stopped here, before any change.
   */
  private async claim(seen: KubeObject | undefined): Promise<boolean> {
    const sentAt = now();
    const lock = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { ...this.address, resourceVersion: seen?.metadata.resourceVersion ?? ONLY_IF_ABSENT },
      data: { holder: this.options.holder, token: this.token, beat: randomUUID() },
    };
    const written = await (seen
      ? this.cluster.patch(CONFIG_MAPS, this.address, lock, this.request).catch(ignoring(404, 409))
      : this.cluster.apply(CONFIG_MAPS, lock, this.request).then(({ object }) => object, ignoring(409)));
    if (written) [this.held, this.confirmedAt] = [written, sentAt];
    return written !== undefined;
  }

  private renew(): Promise<void> {
    this.renewal ??= this.renewOnce().finally(() => (this.renewal = undefined));
    return this.renewal;
  }

  private async renewOnce(): Promise<void> {
    if (!this.held || (await this.claim(this.held))) return;
    // The conflict may be with our own renewal, whose reply was lost.
    const lock = await this.look();
    this.held = lock && this.isOurs(lock) ? lock : undefined;
    if (this.held) return;
    const taker = lock ? `${textAt(lock, 'data', 'holder')} has taken it` : 'it expired or was deleted';
    this.lost = new UserError(
      `This run lost the lock on ${describeInventory(this.inventory)} and stopped writing: ${taker}.`,
    );
    clearInterval(this.timer);
    this.options.onLost(this.lost);
  }

  private isTrusted(): boolean {
    // The monotonic clock stands still while a laptop sleeps, and the wall clock can be set back.
    const { monotonic, wall } = now();
    return Math.max(monotonic - this.confirmedAt.monotonic, wall - this.confirmedAt.wall) < TRUSTED_FOR_MS;
  }

  private async confirm(): Promise<void> {
    for (let attempt = 1; this.held && !this.isTrusted(); attempt++) {
      if (attempt > 1) await sleep(LOOK_EVERY_MS, undefined, { signal: this.options.cleanupSignal });
      await this.renew().catch((error: unknown) => {
        if (!(error instanceof ApiError) || attempt === MOST_REFUSED_RENEWALS) throw error;
      });
    }
    if (this.lost) throw this.lost;
  }
}
