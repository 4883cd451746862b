import { once } from 'node:events';
import net from 'node:net';
import tls from 'node:tls';
import { formatDuration } from '../../model/duration.js';
import { messageOf } from '../../model/errors.js';
import { PermanentError } from './retry.js';
import { connectTcp } from './tcp.js';
import { hostOf, portOf, TICKS, type Endpoint, type KeyPair, type Timing } from './wire.js';

/** Opens sockets to the server, as one client, through any proxy and TLS. */
export class Dialer {
  /** One for each socket, from its look-up until it closes. */
  private readonly closers = new Set<AbortController>();
  private context: tls.SecureContext | undefined;

  constructor(
    private readonly endpoint: Endpoint,
    readonly keyPair: KeyPair | undefined,
    private readonly timing: Timing,
  ) {}

  /** Resolves with a socket that is ready for a request. */
  dial(protocols: string[]): Promise<net.Socket> {
    const closer = new AbortController();
    const { signal } = closer;
    this.closers.add(closer);
    let timer: NodeJS.Timeout | undefined;
    const steps: Steps = {
      signal,
      allow(limit) {
        let ticks = 0;
        clearInterval(timer);
        timer = setInterval(() => {
          if (++ticks === TICKS) closer.abort(new Error(`no answer within ${formatDuration(limit)}`));
        }, limit / TICKS);
      },
      own(socket) {
        signal.addEventListener('abort', () => socket.destroy());
        return socket.on('error', fail).once('close', () => fail(new Error('the connection was cut')));
      },
    };
    let isReady = false;
    const fail = (error: unknown): void => {
      this.closers.delete(closer);
      // Once it is ready the socket belongs to its user, who handles its errors.
      if (!isReady) closer.abort(error);
    };
    return new Promise<net.Socket>((resolve, reject) => {
      signal.addEventListener('abort', () => reject(signal.reason));
      this.handshake(protocols, steps).then((socket) => {
        isReady = true;
        resolve(socket);
      }, fail);
    }).finally(() => clearInterval(timer));
  }

  destroy(): void {
    for (const closer of this.closers) closer.abort();
  }

  private async handshake(protocols: string[], { signal, allow, own }: Steps): Promise<net.Socket> {
    const { server, proxy, authority, insecure, serverName = hostOf(server) } = this.endpoint;
    const secure = async (plain: net.Socket, host: string, options: tls.ConnectionOptions): Promise<net.Socket> => {
      const servername = net.isIP(host) ? undefined : host;
      const socket = own(tls.connect({ ...options, socket: plain, host, servername, rejectUnauthorized: !insecure }));
      await once(socket, 'secureConnect');
      return socket;
    };
    const first = proxy ?? server;
    allow(this.timing.connect);
    const connecting = connectTcp(hostOf(first), portOf(first), signal).then(own);
    // Were the client certificate of no use, nothing would await it.
    connecting.catch(() => undefined);
    const secureContext = server.protocol === 'https:' ? this.secureContext() : undefined;
    let socket = await connecting;
    if (proxy) {
      // As for kubectl, the proxy's certificate is checked against the cluster's CA too.
      if (proxy.protocol === 'https:') socket = await secure(socket, hostOf(proxy), { ca: authority });
      await (await import('./tunnel.js')).tunnel(socket, proxy, server);
    }
    if (!secureContext) return socket;
    signal.throwIfAborted();
    allow(this.timing.handshake);
    return secure(socket, serverName, { secureContext, ALPNProtocols: protocols });
  }

  private secureContext(): tls.SecureContext {
    try {
      // Go trusts any certificate in the bundle, not only roots.
      const options = { ca: this.endpoint.authority, ...this.keyPair, allowPartialTrustChain: true };
      return (this.context ??= tls.createSecureContext(options));
    } catch (error) {
      const { reason = messageOf(error) } = error as { reason?: string };
      throw new PermanentError(`the client certificate and its key cannot be used (${reason})`);
    }
  }
}

/** What the steps of one dial share. */
interface Steps {
  /** Aborts when the dial fails, or the dialer is destroyed. */
  signal: AbortSignal;
  /** Sets the time limit of the steps that follow. */
  allow: (limit: number) => void;
  /** Has the socket fail the dial, and end with it. */
  own: (socket: net.Socket) => net.Socket;
}
