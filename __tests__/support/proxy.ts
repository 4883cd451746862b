// A proxy in front of a real API server that records each request and can spoil any of them.
import { once } from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import https from 'node:https';
import type { AddressInfo, Server, Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { kubeconfigFor, type Access } from '../../src/ephemeral/control-plane.js';

export interface ProxiedRequest {
  /** Counts from 0, in the order of arrival. */
  index: number;
  method: string;
  /** With its query. It and `headers` are forwarded as `intercept` leaves them. */
  path: string;
  headers: http.IncomingHttpHeaders;
  body: string;
  /** It asks for a change that is stored: neither a dry run nor a review. */
  write: boolean;
  dryRun: boolean;
  watch: boolean;
  /** The real server's answer, once it has given one. */
  reply?: { status: number; headers: http.IncomingHttpHeaders };
}

export type Fault =
  /** Not forwarded: the whole connection is cut, this stream alone is reset, or nothing is ever said. */
  | 'cut'
  | 'reset'
  | 'hang'
  /** Forwarded: the connection is cut in place of the reply, or after its first bytes. */
  | 'lose-reply'
  | 'cut-reply'
  /** Forwarded and answered, but the connection takes no more requests. */
  | 'goaway'
  /** Answered here: with `body` as it is, or else a Status. */
  | { status: number; message?: string; details?: object; headers?: Record<string, string>; body?: string }
  /** Forwarded, and called once the server has acted but before the client can know: to kill it, say. */
  | { beforeReply: () => unknown };

export interface ProxyOptions {
  /** `plain` is HTTP/1.1 without TLS, and logs in for the client, as `kubectl proxy` does. */
  protocol?: 'h2' | 'http/1.1' | 'plain';
  /** Serves the API below this path, as Rancher does. */
  prefix?: string;
  intercept?: FaultProxy['intercept'];
}

export interface FaultProxy {
  server: string;
  requests: ProxiedRequest[];
  /** Called for each request before it is forwarded. It may wait, or do anything else. Replace it at any time. */
  intercept?: (request: ProxiedRequest) => Fault | undefined | void | Promise<Fault | undefined | void>;
  /** Spoils the next matching requests, one for each fault. Replaces `intercept`. */
  spoil(matches: (request: ProxiedRequest) => boolean, ...faults: Fault[]): void;
  /** The connections ever made, those still open, and the most requests that were in flight at once, watches apart. */
  counts: { connections: number; open: number; mostInFlight: number };
  /** As text. The user is the target's, unless a token is given. */
  kubeconfig(namespace?: string, token?: string): string;
  cutAll(): void;
  close(): Promise<void>;
}

type Incoming = http.IncomingMessage | http2.Http2ServerRequest;
type Outgoing = http.ServerResponse | http2.Http2ServerResponse;

const REASONS = {
  403: 'Forbidden',
  404: 'NotFound',
  409: 'Conflict',
  410: 'Expired',
  429: 'TooManyRequests',
  500: 'InternalError',
  503: 'ServiceUnavailable',
};

function endToEnd(headers: http.IncomingHttpHeaders): http.IncomingHttpHeaders {
  const hop = /^(:.*|host|connection|keep-alive|transfer-encoding)$/;
  return Object.fromEntries(Object.entries(headers).filter(([name, value]) => value !== undefined && !hop.test(name)));
}

function answer(response: http.ServerResponse, fault: Extract<Fault, { status: number }>): void {
  const { status: code, message = `injected ${code}`, details, headers } = fault;
  const status = { kind: 'Status', apiVersion: 'v1', status: 'Failure', code, reason: REASONS[code], message, details };
  response.writeHead(code, { ...(fault.body === undefined && { 'content-type': 'application/json' }), ...headers });
  response.end(fault.body ?? JSON.stringify(status));
}

/** `target` is a bed, whose own certificate the proxy shows. */
export async function startProxy(
  target: Access & { tls: { cert: string; key: string } },
  { protocol = 'h2', prefix = '', intercept }: ProxyOptions = {},
): Promise<FaultProxy> {
  const agent = new https.Agent({ ca: target.certificateAuthority, keepAlive: true });
  const sockets = new Map<number | undefined, Socket>();
  let inFlight = 0;

  function record({ method = '', url = '', headers }: Incoming, body: string): ProxiedRequest {
    const { pathname, searchParams } = new URL(url, target.server);
    const dryRun = searchParams.has('dryRun') || (method === 'DELETE' && body.includes('"dryRun"'));
    const write =
      method !== 'GET' && !dryRun && !/^\/apis\/auth[^/]+\/[^/]+\/\w+reviews$/.test(pathname.slice(prefix.length));
    const watch = /^(true|1)$/.test(searchParams.get('watch') ?? '');
    const request = {
      index: proxy.requests.length,
      method,
      path: url.slice(prefix.length),
      headers: endToEnd(headers),
      body,
      write,
      dryRun,
      watch,
    };
    proxy.requests.push(request);
    return request;
  }

  async function forward(request: ProxiedRequest, signal: AbortSignal): Promise<http.IncomingMessage> {
    const { method, path, body } = request;
    const headers = { ...endToEnd(request.headers), 'content-length': String(Buffer.byteLength(body)) };
    if (protocol === 'plain') headers.authorization = `Bearer ${target.token}`;
    const reply = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const sent = https.request(target.server, { method, path, headers, agent }, resolve).on('error', reject);
      sent.end(Buffer.from(body));
      // A write that was sent lands even if its sender dies, as it may on a real network.
      if (request.write) return;
      // Node's own `signal` option can raise its error on a socket that is back in the pool, where nothing listens.
      if (signal.aborted) sent.destroy();
      else signal.addEventListener('abort', () => sent.destroy());
    });
    request.reply = { status: reply.statusCode ?? 0, headers: reply.headers };
    return reply;
  }

  async function handle(incoming: Incoming, outgoing: Outgoing): Promise<unknown> {
    const response = outgoing as http.ServerResponse;
    const stream = 'stream' in incoming ? incoming.stream : undefined;
    const socket = sockets.get(incoming.socket.remotePort);
    const cut = (): unknown => socket?.destroy();
    const ended = new AbortController();
    response.on('error', () => {}).once('close', () => ended.abort());
    if (!incoming.url?.startsWith(prefix))
      return answer(response, { status: 404, body: '<title>No such route</title>' });
    const request = record(incoming, await text(incoming));
    if (!request.watch && !ended.signal.aborted) {
      proxy.counts.mostInFlight = Math.max(proxy.counts.mostInFlight, ++inFlight);
      response.once('close', () => inFlight--);
    }

    const fault = (await proxy.intercept?.(request)) ?? undefined;
    if (fault === 'hang') return;
    if (fault === 'cut') return cut();
    if (fault === 'reset') return stream ? stream.close(http2.constants.NGHTTP2_INTERNAL_ERROR) : cut();
    if (typeof fault === 'object' && 'status' in fault) return answer(response, fault);
    if (fault === 'goaway') void (stream ? stream.session?.close() : response.setHeader('connection', 'close'));

    const reply = await forward(request, ended.signal).catch(() => undefined);
    if (!reply) return answer(response, { status: 502, body: '<html><title>502 Bad Gateway</title></html>' });
    reply.on('error', () => response.destroy(new Error('The server went away.')));
    if (fault === 'lose-reply') cut();
    if (typeof fault === 'object') await fault.beforeReply();
    if (fault === 'lose-reply' || ended.signal.aborted) return reply.destroy();
    response.writeHead(reply.statusCode ?? 0, endToEnd(reply.headers));
    if (!stream) response.flushHeaders();
    if (fault !== 'cut-reply') return reply.pipe(response);
    reply.once('data', (chunk: Buffer) =>
      response.write(chunk.subarray(0, chunk.length >> 1), () => setTimeout(cut, 20)),
    );
  }

  const listener = (incoming: Incoming, outgoing: Outgoing): void =>
    void handle(incoming, outgoing).catch(() => outgoing.destroy());
  const options = { ...target.tls, noDelay: true };
  const server: Server =
    protocol === 'h2'
      ? http2.createSecureServer(
          { ...options, allowHTTP1: true, maxSessionMemory: 1024, settings: { maxConcurrentStreams: 100 } },
          listener,
        )
      : protocol === 'plain'
        ? http.createServer(listener)
        : https.createServer(options, listener);
  server.on('connection', (socket: Socket) => {
    const { remotePort } = socket;
    sockets.set(remotePort, socket);
    proxy.counts.connections++;
    proxy.counts.open++;
    socket.once('close', () => {
      proxy.counts.open--;
      sockets.delete(remotePort);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const proxy: FaultProxy = {
    server: `${protocol === 'plain' ? 'http' : 'https'}://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}`,
    requests: [],
    counts: { connections: 0, open: 0, mostInFlight: 0 },
    intercept,
    spoil: (matches, ...faults) =>
      void (proxy.intercept = (request) => (matches(request) ? faults.shift() : undefined)),
    kubeconfig: (namespace, token = target.token) =>
      kubeconfigFor({ ...target, server: proxy.server, token }, namespace),
    cutAll: () => sockets.forEach((socket) => socket.destroy()),
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      proxy.cutAll();
      agent.destroy();
      await closed;
    },
  };
  return proxy;
}
