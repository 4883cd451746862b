import { ApiError, hasCode, isGivenUpOn } from '../../kube/errors.js';
import type { RequestOptions } from '../api.js';
import type { Credential } from '../login/credentials.js';
import type { Login } from '../login/login.js';
import { Lifetime } from './aborts.js';
import { Channel, type Message } from './channel.js';
import type { Reply } from './exchange.js';
import { errorFromReply, retryAfter } from './replies.js';
import { ATTEMPTS_IF_UNKNOWN, backoff, classifyError, NetworkError, type RetryHints } from './retry.js';
import { addressOf, type Timing } from './wire.js';

export interface Call extends Message, RetryHints, RequestOptions {
  /** The call changes the cluster, so the write guard runs first. */
  writes?: boolean;
  /** Even a success is retried if the server may still be starting. */
  needsReady?: boolean;
}

interface TransportOptions {
  login: Login;
  maxRequests: number;
  timing: Timing;
  signal: AbortSignal;
  /** Aborts when the cluster is closed. */
  closed: AbortSignal;
  warn: (message: string) => void;
}

interface RetryState {
  began: number;
  failures: number;
  firstFailure: number;
  renewed?: boolean;
  awaitedStart?: boolean;
  isInDoubt?: boolean;
}

/** Queues, authenticates and retries requests. */
export class Transport {
  readonly server: string;
  guard: (() => Promise<void>) | undefined;
  private readonly channel: Channel;
  private readonly slots: Slots;
  private startingUp: Promise<void> | undefined;
  /** When retries on the server or the credential last ran out. Requests queued by then fail with the same error. */
  private gaveUp: { at: number; error: unknown } | undefined;

  constructor(readonly options: TransportOptions) {
    const { login, timing, warn, closed, maxRequests } = options;
    this.server = addressOf(login.endpoint.server);
    this.slots = new Slots(maxRequests);
    this.channel = new Channel(login, timing, warn);
    closed.addEventListener('abort', () => this.channel.close());
  }

  /** Runs `work` under the given signal or the run's, and no longer than the cluster is open. */
  during<T>(signal: AbortSignal | undefined, work: (lifetime: Lifetime) => Promise<T>): Promise<T> {
    return Lifetime.during([signal ?? this.options.signal, this.options.closed], work);
  }

  /** Resolves with a success. A request keeps its slot while it backs off, so each 429 lessens the load. */
  send(call: Call): Promise<Reply> {
    return this.during(call.signal, async (lifetime) => {
      if (call.urgent || call.stream) return this.sendWithRetries(call, lifetime);
      const queued = performance.now();
      await this.slots.take(lifetime);
      try {
        if (this.gaveUp && this.gaveUp.at > queued) throw this.gaveUp.error;
        return await this.sendWithRetries(call, lifetime);
      } finally {
        this.slots.release();
      }
    });
  }

  /** Waits until a server that may have restarted is ready, or until `timing.startUp` has passed. */
  private async started(): Promise<void> {
    if (!this.channel.mayBeStarting) return;
    await (this.startingUp ??= this.during(this.options.closed, (lifetime) => this.probe(lifetime)).finally(() => {
      this.channel.mayBeStarting = false;
      this.startingUp = undefined;
    }));
  }

  private async sendWithRetries(call: Call, lifetime: Lifetime): Promise<Reply> {
    const { credentials } = this.options.login;
    let credential = credentials.fresh ?? (await this.renew(lifetime));
    const retries: RetryState = { began: performance.now(), failures: 0, firstFailure: 0 };
    for (; ; credential = credentials.fresh ?? (await this.renew(lifetime))) {
      const inDoubt = this.channel.mayBeStarting && !retries.awaitedStart;
      let reply: Reply | undefined;
      let error: unknown;
      try {
        const guard = call.writes && !call.urgent ? this.guard : undefined;
        reply = await this.channel.attempt(call, credential, lifetime, guard);
        if (reply.status >= 300) error = errorFromReply(reply, this.server);
        else if (!(inDoubt && call.needsReady)) return reply;
      } catch (thrown) {
        if (!(thrown instanceof NetworkError)) throw thrown;
        error = thrown;
      }

      retries.isInDoubt ||= error instanceof NetworkError ? error.sent : isGivenUpOn(error);
      if (error instanceof ApiError) error.isInDoubt = retries.isInDoubt;
      if (hasCode(error, 401) && !retries.renewed && credentials.discard(credential)) {
        retries.renewed = true;
      } else if (call.optional && (hasCode(error, 401) || retries.failures + 1 >= ATTEMPTS_IF_UNKNOWN)) {
        throw error;
      } else if (inDoubt && (!error || mayComeFromStartUp(error))) {
        retries.awaitedStart = true;
        await lifetime.join(() => this.started());
      } else if (hasCode(error, 401)) {
        throw this.giveUp(new ApiError(credentials.explainUnauthorized(this.server), 401, 'Unauthorized'));
      } else {
        await lifetime.sleep(this.pause(error, call, reply && retryAfter(reply.headers), retries));
      }
    }
  }

  private renew(lifetime: Lifetime): Promise<Credential> {
    const { credentials } = this.options.login;
    return lifetime.join(() => credentials.get().catch((error: unknown) => Promise.reject(this.giveUp(error))));
  }

  /** How long to wait before the next attempt. Throws the error when there is to be none. */
  private pause(error: unknown, call: Call, serverDelay: number | undefined, retries: RetryState): number {
    const now = performance.now();
    if (retries.failures++ === 0) retries.firstFailure = now;
    const errorClass = classifyError(error, call, serverDelay !== undefined);
    if (errorClass === 'permanent' || (errorClass === 'unknown' && retries.failures >= ATTEMPTS_IF_UNKNOWN))
      throw error;
    const { lastAnswer } = this.channel;
    const { firstContact, retryLimit } = this.options.timing;
    const pause = (serverDelay ?? 0) + backoff(retries.failures);
    if (now + pause < (lastAnswer === undefined ? retries.began + firstContact : retries.firstFailure + retryLimit))
      return pause;
    // While other requests get answers, the server is up, and only this request fails.
    const isDown = lastAnswer === undefined || now - lastAnswer > retryLimit / 2;
    throw isDown ? this.giveUp(error) : error;
  }

  private giveUp(error: unknown): unknown {
    this.gaveUp = { at: performance.now(), error };
    return error;
  }

  private async probe(lifetime: Lifetime): Promise<void> {
    const { login, timing } = this.options;
    const deadline = performance.now() + timing.startUp;
    for (let failures = 1; performance.now() < deadline; failures++) {
      const credential = await lifetime.join(() => login.credentials.get());
      const reply = await this.channel
        .attempt({ method: 'GET', path: '/readyz' }, credential, lifetime)
        .catch(() => {});
      // A gateway may not pass this path on at all.
      if (reply?.status === 200 || reply?.status === 404) return;
      await lifetime.sleep(backoff(Math.min(failures, 4)));
    }
  }
}

/** A server listens before it has loaded its roles, its token issuers and the paths of custom resources. */
function mayComeFromStartUp(error: unknown): boolean {
  return hasCode(error, 401, 403) || (hasCode(error, 404) && !error.details.name);
}

/** Bounds the requests in flight. First come, first served, and an aborted request stops waiting at once. */
class Slots {
  /** An aborted request keeps its place, but loses its `admit`. */
  private readonly queue: { admit?: () => void }[] = [];

  constructor(private free: number) {}

  take(lifetime: Lifetime): Promise<void> {
    return lifetime.run((admit) => {
      if (this.free > 0) {
        this.free--;
        return admit();
      }
      const request: (typeof this.queue)[number] = { admit };
      this.queue.push(request);
      return () => (request.admit = undefined);
    });
  }

  release(): void {
    while (this.queue.length > 0) {
      const admit = this.queue.shift()?.admit;
      if (admit) return admit();
    }
    this.free++;
  }
}
