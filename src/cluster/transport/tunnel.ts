import { once } from 'node:events';
import http from 'node:http';
import type { Socket } from 'node:net';
import { unescape } from 'node:querystring';
import { messageOf } from '../../model/errors.js';
import { PermanentError } from './retry.js';
import { hostOf, portOf } from './wire.js';

/** Asks the proxy at the other end of `socket` to pass it on to the server. */
export function tunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  return (proxy.protocol.startsWith('socks') ? viaSocks : viaConnect)(socket, proxy, server);
}

async function viaConnect(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const target = `${server.hostname}:${portOf(server)}`;
  const headers: http.OutgoingHttpHeaders = { host: target, connection: 'keep-alive' };
  const login = Buffer.from(`${unescape(proxy.username)}:${unescape(proxy.password)}`).toString('base64');
  if (proxy.username) headers['proxy-authorization'] = `Basic ${login}`;
  const request = http.request({ method: 'CONNECT', path: target, headers, createConnection: () => socket }).end();
  const [{ statusCode = 0, statusMessage }] = (await once(request, 'connect')) as [http.IncomingMessage];
  if (statusCode === 200) return;
  const cause = `the proxy answered ${statusCode} ${statusMessage}`;
  throw statusCode >= 500 ? new Error(cause) : new PermanentError(cause);
}

async function viaSocks(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const { SocksClient } = await import('socks');
  const login = { userId: unescape(proxy.username), password: unescape(proxy.password) };
  await SocksClient.createConnection({
    command: 'connect',
    existing_socket: socket,
    proxy: { type: 5, host: hostOf(proxy), port: portOf(proxy), ...login },
    destination: { host: hostOf(server), port: portOf(server) },
  }).catch((error: unknown) => {
    // The library's error carries the proxy's password.
    throw new Error(messageOf(error));
  });
}
