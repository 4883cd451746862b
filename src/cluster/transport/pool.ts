import { setImmediate as nextTurn } from 'node:timers/promises';
import type { TLSSocket } from 'node:tls';
import { Dialer } from './dialer.js';
import { Http1Wire } from './http1.js';
import { networkError } from './retry.js';
import { DEFAULT_MAX_STREAMS, type Endpoint, type KeyPair, type Timing, type Wire } from './wire.js';

/** One connection, from the start of its handshake. */
interface Connection {
  ready: Promise<Wire>;
  wire?: Wire;
  /** The requests that are on it or waiting for it. */
  load: number;
}

/** Keeps as few connections as will carry the requests and watches in flight. */
export class Pool {
  /** The connections that take new requests. A retired one closes after its last request. */
  private readonly connections = new Set<Connection>();
  private readonly dialers: Dialer[] = [];

  constructor(
    private readonly endpoint: Endpoint,
    private readonly timing: Timing,
    private readonly onLost?: () => void,
  ) {}

  /** Reserves room for one request, until `release`. */
  take(keyPair: KeyPair | undefined): Connection {
    const dialer = this.dialerFor(keyPair);
    const connection =
      [...this.connections].find(({ load, wire }) => load < (wire?.capacity ?? DEFAULT_MAX_STREAMS)) ??
      this.open(dialer);
    connection.load++;
    return connection;
  }

  release(connection: Connection): void {
    connection.load--;
    this.closeIfDone(connection);
  }

  /** Stops giving the connection new requests. False if it was retired already. */
  retire(connection: Connection): boolean {
    const wasOpen = this.connections.delete(connection);
    // Deferred, as the caller may be one of the connection's own event handlers.
    if (wasOpen) setImmediate(() => this.closeIfDone(connection));
    return wasOpen;
  }

  close(): void {
    for (const connection of this.connections) connection.wire?.destroy();
    // Sockets are destroyed after their HTTP/2 sessions, which also close on the next turn.
    setImmediate(() => this.dialers.forEach((dialer) => dialer.destroy()));
  }

  private closeIfDone(connection: Connection): void {
    if (connection.load === 0 && !this.connections.has(connection)) connection.wire?.destroy();
  }

  /** A client certificate is shown in the handshake, so a new one needs new connections. */
  private dialerFor(keyPair: KeyPair | undefined): Dialer {
    const current = this.dialers.at(-1);
    if (current && current.keyPair?.cert === keyPair?.cert) return current;
    for (const connection of this.connections) this.retire(connection);
    const dialer = new Dialer(this.endpoint, keyPair, this.timing);
    this.dialers.push(dialer);
    return dialer;
  }

  private open(dialer: Dialer): Connection {
    const { server } = this.endpoint;
    const lose = (): void => {
      if (this.retire(connection)) this.onLost?.();
    };
    // Node's HTTP/2 takes a while to load, so that happens once the handshake is on its way.
    const loading = nextTurn().then(() => import('./http2.js'));
    const ready = Promise.all([dialer.dial(['h2', 'http/1.1']), loading]).then(
      ([socket, { Http2Wire }]) => {
        connection.wire =
          (socket as TLSSocket).alpnProtocol === 'h2'
            ? new Http2Wire(socket, server, this.timing.silence, lose)
            : new Http1Wire(socket, server, dialer);
        this.closeIfDone(connection);
        return connection.wire;
      },
      (error: unknown) => {
        lose();
        throw networkError(this.endpoint, error, false);
      },
    );
    // The first handshake starts before any request waits for it.
    ready.catch(() => {});
    const connection: Connection = { ready, load: 0 };
    this.connections.add(connection);
    return connection;
  }
}
