import { afterAll } from '@jest/globals';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { connect, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { workspace } from './workspace.js';

type Page = string | Buffer | http.RequestListener;

const servers: http.Server[] = [];
afterAll(() => servers.forEach((server) => server.close().closeAllConnections()));

async function listen(server: http.Server): Promise<number> {
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

/** A self-signed certificate for loopback and `files.example.test`. */
export function certificate() {
  const { path } = workspace();
  const names = 'subjectAltName=IP:127.0.0.1,DNS:files.example.test';
  const key = '-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key';
  const args = `req -x509 ${key} -out cert -days 2 -subj /CN=files -addext ${names}`;
  execFileSync('openssl', args.split(' '), { cwd: path, stdio: 'ignore' });
  const [certFile, keyFile] = [join(path, 'cert'), join(path, 'key')];
  return { certFile, keyFile, cert: readFileSync(certFile), key: readFileSync(keyFile) };
}

/** Serves `pages` by path, on loopback. With `login`, as `user:password`, it asks for that. */
export async function webServer(
  pages: Record<string, Page>,
  options: { tls?: https.ServerOptions; login?: string } = {},
) {
  const requests: { url: string; login?: string }[] = [];
  const handle: http.RequestListener = (request, response) => {
    const { url = '', headers } = request;
    const login = headers.authorization && atob(headers.authorization.slice('Basic '.length));
    requests.push({ url, login });
    const page = pages[url.replace(/\?.*/, '')];
    if (options.login && login !== options.login) response.writeHead(401).end();
    else if (typeof page === 'function') page(request, response);
    else response.writeHead(page === undefined ? 404 : 200).end(page);
  };
  const port = await listen(options.tls ? https.createServer(options.tls, handle) : http.createServer(handle));
  const host = `127.0.0.1:${port}`;
  return { pages, requests, port, host, url: `${options.tls ? 'https' : 'http'}://${host}` };
}

export const redirectTo =
  (location: string): Page =>
  (_, response) =>
    response.writeHead(302, { location }).end();

/** A proxy that takes every tunnel to `port` on loopback, whichever host is asked for. */
export async function proxyTo(port: number) {
  const tunnels: string[] = [];
  const server = http.createServer().on('connect', ({ url = '' }, client) => {
    tunnels.push(url);
    const upstream = connect(port, '127.0.0.1', () => client.write('HTTP/1.1 200 OK\r\n\r\n'));
    for (const socket of [client, upstream]) socket.on('error', () => undefined);
    client.pipe(upstream).pipe(client);
  });
  return { tunnels, url: `http://127.0.0.1:${await listen(server)}` };
}
