import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';

/** Where the server is and how to trust it. */
export interface Endpoint {
  server: URL;
  /** PEM. Without it, Node's own authorities are trusted. */
  authority?: string;
  insecure?: boolean;
  serverName?: string;
  proxy?: URL;
  disableCompression?: boolean;
}

/** A client certificate and its key, in PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

export interface Outgoing {
  method: string;
  path: string;
  headers: OutgoingHttpHeaders;
  body?: string;
}

/** The first call of `end` or `fail` counts. */
export interface Receiver {
  head: (status: number, headers: IncomingHttpHeaders) => void;
  data: (chunk: Buffer) => void;
  end: () => void;
  fail: (error: unknown) => void;
}

/** A connection to the server, over HTTP/1.1 or HTTP/2. */
export interface Wire {
  /** How many requests it carries at once. */
  readonly capacity: number;
  /** Returns a function that cancels the request. */
  send(request: Outgoing, receiver: Receiver): () => void;
  destroy(): void;
}

/** In milliseconds. */
export const TIMING = {
  /**
   * For the name look-up, TCP and any proxy. kubectl allows as much, and then 10 s for TLS:
   * https://github.com/kubernetes/kubernetes/blob/master/staging/src/k8s.io/client-go/transport/cache.go
   */
  connect: 30_000,
  /** For TLS. */
  handshake: 15_000,
  /** A connection that says nothing for this long, pings notwithstanding, is dead. */
  silence: 15_000,
  /** The server ends a write after 34 s, so a request that stays quiet for longer may be lost, and is sent again. */
  reply: 35_000,
  /** From then on it is sent this often, so that a copy comes after an outage that swallowed the others. */
  resend: 10_000,
  /** The server ends each stream of a watch after a minute, so one that stays quiet for longer is lost. */
  stream: 70_000,
  /** How long a request is retried while the server has never answered. */
  firstContact: 3_000,
  /** How long a request may take after that, over all its attempts. It covers a restart. */
  retryLimit: 60_000,
  /** How long a server that is back may take to become ready, before its 401, 403 and 404 count. */
  startUp: 20_000,
  /** How long a server must refuse a credential that it has accepted before, for that to count. */
  refusal: 6_000,
};
export type Timing = typeof TIMING;

/** Timeouts are counted in this many ticks, so that a pause of this process does not count against the server. */
export const TICKS = 6;

/** The host as sockets take it: an IPv6 address without its brackets. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

export function portOf(url: URL): number {
  return Number(url.port) || ({ 'http:': 80, 'https:': 443 }[url.protocol] ?? 1080);
}

export function isLoopback(url: URL): boolean {
  return /^(localhost|127(\.\d+){3}|::1)$/.test(hostOf(url));
}

/** The server's URL without a user, a query or a closing slash. */
export function addressOf(server: URL): string {
  return server.origin + server.pathname.replace(/\/+$/, '');
}

/** What an API server allows on one connection by default, assumed until its settings arrive. */
export const DEFAULT_MAX_STREAMS = 100;
