import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import type { Credential } from '../login/credentials.js';
import type { Login } from '../login/login.js';
import type { Lifetime } from './aborts.js';
import { exchange, type Reply } from './exchange.js';
import { Pool } from './pool.js';
import { warningsIn } from './replies.js';
import { networkError } from './retry.js';
import { isLoopback, type Timing } from './wire.js';

export interface Message {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** From `/api` or the like on, with its query. */
  path: string;
  accept?: string;
  body?: { type: string; text: () => string };
  /** Set for a watch: receives the body as it arrives. */
  stream?: (chunk: Buffer) => void;
  /** Once it is sent, how long its reply is still awaited after an abort. */
  grace?: number;
}

/** Makes single attempts, and remembers what they show about the server. */
export class Channel {
  /** When the server itself, not a gateway on its behalf, last answered. */
  lastAnswer: number | undefined;
  /** Set when a connection is lost, as the server may come back half started. */
  mayBeStarting = false;
  private readonly pool: Pool;
  private readonly warned = new Set<string>();
  private readonly prefix: string;
  private readonly compress: boolean;

  constructor(
    private readonly login: Login,
    private readonly timing: Timing,
    private readonly warn: (message: string) => void,
  ) {
    const { server, proxy, disableCompression } = login.endpoint;
    this.prefix = server.pathname.replace(/\/+$/, '');
    // The server compresses only large replies. On loopback even those are faster uncompressed.
    this.compress = !disableCompression && (proxy !== undefined || !isLoopback(server));
    this.pool = new Pool(login.endpoint, timing, () => this.noteOutage());
    this.pool.release(this.pool.take(login.credentials.keyPair));
  }

  /** `guard` is awaited last, right before the request is sent. */
  async attempt(
    message: Message,
    credential: Credential,
    lifetime: Lifetime,
    guard?: () => Promise<void>,
  ): Promise<Reply> {
    const { method, path, body, stream, grace } = message;
    const headers = this.headersOf(message, credential);
    const request = { method, path: this.prefix + path, headers, body: body?.text() };
    const connection = this.pool.take(credential.keyPair);
    try {
      const wire = connection.wire ?? (await lifetime.join(() => connection.ready));
      if (guard) await lifetime.join(guard);
      const options = { lifetime, limit: this.timing.reply, grace, onHead: this.onHead, stream };
      return await exchange(wire, request, options).catch((error: unknown) => {
        lifetime.throwIfAborted();
        // A connection that failed one request is not trusted with the next.
        this.pool.retire(connection);
        this.noteOutage();
        throw networkError(this.login.endpoint, error, true);
      });
    } finally {
      this.pool.release(connection);
    }
  }

  close(): void {
    this.pool.close();
  }

  private headersOf(
    { accept = 'application/json', body, stream }: Message,
    { token }: Credential,
  ): OutgoingHttpHeaders {
    const headers: OutgoingHttpHeaders = { 'user-agent': 'kapply', accept, ...this.login.headers };
    if (token) headers.authorization = `Bearer ${token}`;
    if (body) headers['content-type'] = body.type;
    if (this.compress && !stream) headers['accept-encoding'] = 'gzip';
    return headers;
  }

  private readonly onHead = (status: number, headers: IncomingHttpHeaders): void => {
    const unavailable = status === 502 || status === 503 || status === 504;
    // A Retry-After header shows that the server itself answered.
    if (unavailable ? headers['retry-after'] : status !== 401) this.lastAnswer = performance.now();
    if (unavailable) this.noteOutage();
    for (const warning of warningsIn(headers)) {
      if (!this.warned.has(warning)) this.warn(warning);
      this.warned.add(warning);
    }
  };

  private noteOutage(): void {
    this.mayBeStarting = this.lastAnswer !== undefined;
  }
}
