import { sharedWhilePending } from '../../model/collections.js';
import { Unauthorized } from '../api.js';
import type { Credential, Credentials } from '../login/credentials.js';
import type { Lifetime } from './aborts.js';
import { Budget, runningTime } from './budget.js';
import type { Channel } from './channel.js';
import { backoff, NetworkError } from './retry.js';
import type { Timing } from './wire.js';

interface ProbeOptions {
  server: string;
  channel: Channel;
  credentials: Credentials;
  timing: Timing;
  /** Runs a probe. An error that it throws is the end of every request. */
  run: (probe: (lifetime: Lifetime) => Promise<void>) => Promise<void>;
}

/** Requests of the transport's own, which tell whether to believe an error. All who ask at one time share one probe. */
export class Probes {
  private loginCheck: Promise<void> | undefined;

  constructor(private readonly options: ProbeOptions) {}

  /** Waits until a server that may have restarted is ready, or until `timing.startUp` has passed. */
  readonly started = sharedWhilePending(() =>
    this.options.run(async (lifetime) => {
      const { channel, credentials, timing } = this.options;
      const deadline = runningTime() + timing.startUp;
      for (let failures = 1; channel.mayBeStarting && runningTime() < deadline; failures++) {
        const status = await this.statusOf('/readyz', await lifetime.join(() => credentials.get()), lifetime);
        // A gateway may not pass this path on at all.
        if (status === 200 || status === 404) break;
        await lifetime.sleep(backoff(Math.min(failures, 4)));
      }
      channel.mayBeStarting = false;
    }),
  );

  /**
   * After a 401: renews the credential, and rejects if the server keeps refusing it for `grace` ms. One 401 proves
   * nothing, as the server also passes on that of a kubelet or an aggregated API, and its authenticator may be down.
   */
  checkLogin(refused: Credential, grace: number): Promise<void> {
    const { server, credentials, run } = this.options;
    const check = async (lifetime: Lifetime): Promise<void> => {
      const deadline = runningTime() + grace;
      for (let failures = 1, credential = refused; ; failures++) {
        const isLast = runningTime() >= deadline;
        // A token file may have been replaced meanwhile, but a plugin is too slow to run for every probe.
        if (failures === 1 || isLast) credentials.discard(credential);
        credential = await lifetime.join(() => credentials.get());
        if ((await this.statusOf('/api', credential, lifetime)) !== 401) return;
        if (isLast) throw new Unauthorized(credentials.explainUnauthorized(server));
        await lifetime.sleep(Math.min(backoff(failures + 2), Math.max(0, deadline - runningTime())));
      }
    };
    return (this.loginCheck ??= run(check).finally(() => (this.loginCheck = undefined)));
  }

  /** Undefined when there is no reply. */
  private async statusOf(path: string, credential: Credential, lifetime: Lifetime): Promise<number | undefined> {
    const { channel, timing } = this.options;
    const attempt = { credential, lifetime, budget: new Budget(timing.startUp) };
    try {
      return (await channel.attempt({ method: 'GET', path }, attempt)).status;
    } catch (error) {
      if (error instanceof NetworkError) return undefined;
      throw error;
    }
  }
}
