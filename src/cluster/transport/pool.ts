import { setImmediate as nextTurn } from 'node:timers/promises';
import type { TLSSocket } from 'node:tls';
import { Dialer } from './dialer.js';
import { networkFault } from './faults.js';
import { Http1Wire } from './http1.js';

import { USUAL_STREAMS, type Endpoint, type KeyPair, type Timing, type Wire } from './wire.js';

/** One connection, from the start of its handshake. */
export interface Line {
  ready: Promise<Wire>;
  wire?: Wire;
  /** The requests that are on it or waiting for it. */
  load: number;
}

/** Keeps as few connections as will carry the requests and watches in flight. */
export class Pool {
  /** Those that take new requests. The others close with their last one. */
  private readonly lines = new Set<Line>();
  private readonly dialers: Dialer[] = [];

  constructor(
    private readonly endpoint: Endpoint,
    private readonly timing: Timing,
    private readonly onLost?: () => void,
  ) {}

  /** Reserves room for one request, until `release`. */
  take(keyPair: KeyPair | undefined): Line {
    const dialer = this.dialerFor(keyPair);
    const line =
      [...this.lines].find(({ load, wire }) => load < (wire?.capacity ?? USUAL_STREAMS)) ?? this.open(dialer);
    line.load++;
    return line;
  }

  release(line: Line): void {
    line.load--;
    this.closeIfDone(line);
  }

  /** Sends later requests another way. */
  retire(line: Line): boolean {
    const wasOpen = this.lines.delete(line);
    // Not from within the connection's own event.
    if (wasOpen) setImmediate(() => this.closeIfDone(line));
    return wasOpen;
  }

  close(): void {
    for (const line of this.lines) line.wire?.destroy();
    // After the wires, which wait a turn as well.
    setImmediate(() => this.dialers.forEach((dialer) => dialer.destroy()));
  }

  private closeIfDone(line: Line): void {
    if (line.load === 0 && !this.lines.has(line)) line.wire?.destroy();
  }

  /** A client certificate is shown in the handshake, so a new one needs new connections. */
  private dialerFor(keyPair: KeyPair | undefined): Dialer {
    const current = this.dialers.at(-1);
    if (current && current.keyPair?.cert === keyPair?.cert) return current;
    for (const line of this.lines) this.retire(line);
    const dialer = new Dialer(this.endpoint, keyPair, this.timing.handshake);
    this.dialers.push(dialer);
    return dialer;
  }

  private open(dialer: Dialer): Line {
    const { server } = this.endpoint;
    const lose = (): void => {
      if (this.retire(line)) this.onLost?.();
    };
    // Node's HTTP/2 takes a while to load, so that happens once the handshake is on its way.
    const loading = nextTurn().then(() => import('./http2.js'));
    const ready = Promise.all([dialer.dial(['h2', 'http/1.1']), loading]).then(
      ([socket, { Http2Wire }]) => {
        line.wire =
          (socket as TLSSocket).alpnProtocol === 'h2'
            ? new Http2Wire(socket, server, this.timing.silence, lose)
            : new Http1Wire(socket, server, dialer);
        this.closeIfDone(line);
        return line.wire;
      },
      (error: unknown) => {
        lose();
        throw networkFault(this.endpoint, error, false);
      },
    );
    // The first handshake starts before any request waits for it.
    ready.catch(() => {});
    const line: Line = { ready, load: 0 };
    this.lines.add(line);
    return line;
  }
}
