import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ONLY_IF_ABSENT, retryOnConflict, type Address, type Cluster, type RequestOptions } from '../cluster/api.js';
import { ApiError, ignoring, isWebhookFailure } from '../kube/errors.js';
import { isAccessDenied } from '../kube/forbidden.js';
import { CONFIG_MAPS } from '../kube/kinds.js';
import type { ConfigMap } from '../kube/types.js';
import { formatDuration } from '../model/duration.js';
import { UserError } from '../model/errors.js';
import { addressBeside, describeInventory } from './inventory.js';

const RENEW_EVERY_MS = 4000;
/** How long after sending a renewal its holder may start a write. */
const TRUSTED_FOR_MS = 12_000;
/** How long a waiting run must see the lock unchanged, on its own clock. The holder stops writing well before. */
const EXPIRES_AFTER_MS = 20_000;
/** A longer gap between two reads counts as this much: the server may have been down, for the holder too. */
const LONGEST_GAP_MS = 2000;
const POLL_MS = 300;
/** How long a write waits for a renewal that keeps failing. */
const RETRY_FOR_MS = 60_000;

interface LockOptions {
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

/** When the lock was last written, by the server's clock. That is cut to whole seconds, so this rounds up. */
function renewTimeOf({ metadata }: ConfigMap): number | undefined {
  const times = (metadata.managedFields ?? []).flatMap(({ time }) => (time ? Date.parse(time) + 1000 : []));
  return times.length > 0 ? Math.max(...times) : undefined;
}

/** What a waiting run has seen of a lock's renewals. */
class Expiry {
  private beat: string | undefined;
  private readAt = performance.now();
  private unchangedFor = 0;
  private sawRenewal = false;

  /** To be told of each read. */
  hasPassed(lock: ConfigMap): boolean {
    const [beat, readAt] = [lock.data?.beat ?? '', performance.now()];
    this.unchangedFor = beat === this.beat ? this.unchangedFor + Math.min(readAt - this.readAt, LONGEST_GAP_MS) : 0;
    this.sawRenewal ||= this.beat !== undefined && beat !== this.beat;
    [this.beat, this.readAt] = [beat, readAt];
    return this.unchangedFor >= EXPIRES_AFTER_MS;
  }

  /** By the server's clock and ours, which may disagree: a reason to keep waiting, never to take the lock. */
  isLikely(lock: ConfigMap): boolean {
    return !this.sawRenewal && Date.now() - (renewTimeOf(lock) ?? 0) >= EXPIRES_AFTER_MS;
  }
}

/** A ConfigMap that one run at a time holds, by renewing it. Who may write never depends on two clocks agreeing. */
export class Lock {
  /** Set when this run took an expired lock over: the latest time, by the server's clock, at which its holder wrote. */
  lastWriteOfDeadRun: number | undefined;
  private readonly token = randomUUID();
  private readonly address: Address;
  private readonly request: RequestOptions;
  private held: ConfigMap | undefined;
  private confirmedAt = now();
  private serverClockAhead = 0;
  private lost: UserError | undefined;
  private renewal: Promise<void> | undefined;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly cluster: Cluster,
    private readonly inventory: Address,
    private readonly options: LockOptions,
  ) {
    this.address = addressBeside(inventory, 'lock');
    this.request = { urgent: true, signal: options.cleanupSignal };
  }

  get isHeld(): boolean {
    return this.held !== undefined;
  }

  /** The time by the server's clock, which all runs share. */
  serverTime(): number {
    return Date.now() + this.serverClockAhead;
  }

  /** From then on, the cluster sends no write unless the lock is known to be held. */
  async acquire(): Promise<void> {
    this.options.signal.throwIfAborted();
    if (!(await this.write(undefined))) await this.waitAndAcquire();
    this.cluster.guardWrites(() => this.confirm());
    // A renewal that fails is tried again; `confirm` decides when that matters.
    this.timer = setInterval(() => void this.renew().catch(() => undefined), RENEW_EVERY_MS).unref();
  }

  async release(): Promise<void> {
    clearInterval(this.timer);
    await this.renewal?.catch(() => undefined);
    if (!this.lost) this.cluster.guardWrites(undefined);
    const { held } = this;
    this.held = undefined;
    await retryOnConflict(async ({ isRepeat }) => {
      const lock = isRepeat ? await this.read() : held;
      if (!lock || !this.isOurs(lock)) return;
      const { uid = '', resourceVersion } = lock.metadata;
      await this.cluster.delete(CONFIG_MAPS, { ...this.address, uid, resourceVersion }, this.request);
    });
  }

  private async waitAndAcquire(): Promise<void> {
    const { timeout, signal, onWait } = this.options;
    const started = performance.now();
    const expiry = new Expiry();
    let announced: string | undefined;
    for (; ; await sleep(POLL_MS, undefined, { signal })) {
      const lock = await this.read();
      const isExpired = lock && !this.isOurs(lock) && expiry.hasPassed(lock);
      // Noted before the write, whose reply may be lost.
      if (isExpired) this.lastWriteOfDeadRun = (renewTimeOf(lock) ?? this.serverTime()) + TRUSTED_FOR_MS;
      if ((!lock || this.isOurs(lock) || isExpired) && (await this.write(lock))) return;

      const holder = lock?.data?.holder ?? 'another run';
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

  private async read(): Promise<ConfigMap | undefined> {
    const lock = await this.cluster.get(CONFIG_MAPS, this.address, this.request);
    if (!lock || lock.data?.token) return lock;
    throw new UserError(
      `ConfigMap ${this.address.namespace}/${this.address.name} is in the way of the inventory's lock.`,
    );
  }

  private isOurs(lock: ConfigMap): boolean {
    return lock.data?.token === this.token;
  }

  /**
   * Writes the lock if it is still as `seen`, or still absent. An apply takes the permissions to create and to patch, so a
   * user who could not save the inventory is stopped here, before any change.
   */
  private async write(seen: ConfigMap | undefined): Promise<boolean> {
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
    if (!written) return false;
    [this.held, this.confirmedAt] = [written, sentAt];
    this.serverClockAhead = (renewTimeOf(written) ?? Date.now()) - Date.now();
    return true;
  }

  private renew(): Promise<void> {
    this.renewal ??= this.renewOnce()
      .catch((error: unknown) => {
        // A permission can be away for a moment, as when its binding is made anew.
        if (!isAccessDenied(error) || this.isTrusted()) throw error;
        this.lose(`it may no longer renew it. ${error.message}`);
      })
      .finally(() => (this.renewal = undefined));
    return this.renewal;
  }

  private async renewOnce(): Promise<void> {
    if (!this.held || (await this.write(this.held))) return;
    // The conflict may be with our own renewal, whose reply was lost.
    const lock = await this.read();
    this.held = lock && this.isOurs(lock) ? lock : undefined;
    if (!this.held) this.lose(lock ? `${lock.data?.holder} has taken it.` : 'it expired or was deleted.');
  }

  private lose(why: string): void {
    this.held = undefined;
    this.lost ??= new UserError(
      `This run lost the lock on ${describeInventory(this.inventory)} and stopped writing: ${why}`,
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
    for (const started = performance.now(); this.held && !this.isTrusted();) {
      await this.renew().catch(async (error: unknown) => {
        if (!(error instanceof ApiError)) throw error;
        const { message } = error;
        if (performance.now() - started < RETRY_FOR_MS)
          return sleep(POLL_MS, undefined, { signal: this.options.cleanupSignal });
        // The writer knows how long to wait for a webhook. After any other error, each write would wait anew.
        if (isWebhookFailure(error)) throw error;
        this.lose(`it could not renew it for ${formatDuration(RETRY_FOR_MS)}. ${message}`);
      });
    }
    if (this.lost) throw this.lost;
  }
}
