import http from 'node:http';
import type { Socket } from 'node:net';
import type { Dialer } from './dialer.js';
import type { Outgoing, Receiver, Wire } from './wire.js';

/** For `kubectl proxy`, and for gateways that offer no HTTP/2: one kept-alive socket for each request in flight. */
export class Http1Wire implements Wire {
  readonly capacity = Infinity;
  private readonly agent = new http.Agent({ keepAlive: true });

  /** `first` is the socket on which the server turned HTTP/2 down. */
  constructor(
    first: Socket,
    private readonly server: URL,
    dialer: Dialer,
  ) {
    const spare = [first];
    const createConnection = (_: unknown, done: (error: Error | null, socket?: Socket) => void): Socket | undefined => {
      const socket = spare.pop();
      if (socket?.writable) return socket;
      dialer.dial(['http/1.1']).then((fresh) => done(null, fresh), done);
      return undefined;
    };
    Object.assign(this.agent, { createConnection });
  }

  send({ method, path, headers, body }: Outgoing, receiver: Receiver): () => void {
    // Node frames the body of a DELETE only when it is told the length.
    const length = body === undefined ? {} : { 'content-length': Buffer.byteLength(body) };
    const request = http.request(
      { agent: this.agent, method, path, headers: { host: this.server.host, ...length, ...headers } },
      (reply) => {
        receiver.head(reply.statusCode ?? 0, reply.headers);
        reply.on('data', receiver.data).on('end', receiver.end).on('error', receiver.fail);
      },
    );
    // The body goes as bytes. Given a string, Node would write the headers in that string's encoding too.
    request.on('error', receiver.fail).end(body && Buffer.from(body));
    return () => request.destroy();
  }

  destroy(): void {
    this.agent.destroy();
  }
}
