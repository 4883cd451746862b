import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import net, { type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { afterAll } from '@jest/globals';
import type { Cluster } from '../../src/cluster/api.js';
import { connect, type ConnectOptions } from '../../src/cluster/connect.js';
import type { Access } from '../../src/ephemeral/control-plane.js';
import { UserError } from '../../src/model/errors.js';
import { Redactor } from '../../src/model/redactor.js';
import type { BedInfo } from '../../testbed/bed.js';
import type { Json } from '../../testbed/client.js';
import { startProxy, type FaultProxy, type ProxyOptions } from '../support/proxy.js';
import { workspace } from '../support/workspace.js';

const cleanUps: (() => unknown)[] = [];
afterAll(async () => {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
});

export function atEnd(cleanUp: () => unknown): void {
  cleanUps.push(cleanUp);
}

export type Options = Partial<ConnectOptions['settings'] & ConnectOptions['host']> & Pick<ConnectOptions, 'timing'>;

export interface Connection {
  cluster: Cluster;
  warnings: string[];
  masked: string[];
  redactor: Redactor;
  run: AbortController;
}

const empty = workspace().path;

/** The environment is empty unless one is given, so no test finds this machine's own cluster or proxy. */
export async function open({
  timing,
  env = {},
  workspace = empty,
  oidcToken,
  ...settings
}: Options): Promise<Connection> {
  const seen = {
    warnings: [] as string[],
    masked: [] as string[],
    redactor: new Redactor(),
    run: new AbortController(),
  };
  const cluster = await connect({
    settings,
    host: { workspace, env, oidcToken, maskCredential: (value) => seen.masked.push(value) },
    redactor: seen.redactor,
    signal: seen.run.signal,
    warn: (message) => seen.warnings.push(message),
    timing,
  });
  atEnd(() => cluster.close());
  return { cluster, ...seen };
}

export async function proxied(
  bed: BedInfo,
  options: Options & ProxyOptions = {},
): Promise<Connection & { proxy: FaultProxy }> {
  const { protocol, prefix, intercept, ...rest } = options;
  const proxy = await startProxy(bed, { protocol, prefix, intercept });
  atEnd(() => proxy.close());
  return { proxy, ...(await open({ kubeconfig: proxy.kubeconfig(), ...rest })) };
}

export async function usernameWith(options: Options): Promise<string | undefined> {
  return (await (await open(options)).cluster.whoAmI())?.username;
}

/** The message with which connecting, or the first request, fails. It must be one meant for users. */
export async function failureWith(options: Options): Promise<string> {
  const outcome: unknown = await open(options)
    .then(({ cluster }) => cluster.version())
    .catch((error: unknown) => error);
  if (outcome instanceof UserError) return outcome.message;
  throw new Error(`Expected a UserError, got ${String(outcome)}`);
}

export const base64 = (text: string): string => Buffer.from(text).toString('base64');

/** A kubeconfig with one context. `cluster` adds to the fields that reach the server, and `user` replaces its token. */
export function config(
  access: Access,
  { cluster = {}, user = { token: access.token }, name = 'test' }: Json = {},
): Json {
  const usual = { server: access.server, 'certificate-authority-data': base64(access.certificateAuthority) };
  return {
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster: { ...usual, ...cluster } }],
    users: [{ name, user }],
  };
}

export const configText = (...args: Parameters<typeof config>): string => JSON.stringify(config(...args));

/** Listens on loopback until the tests end. */
export async function listening(server: net.Server): Promise<number> {
  const sockets = new Set<net.Socket>();
  server.on('connection', (socket: net.Socket) => sockets.add(socket.on('error', () => {})));
  atEnd(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

/** Joins a socket to a server of these tests, and gives the far end. */
export function splice(socket: net.Socket, server: string): net.Socket {
  const far = net.connect(Number(new URL(server).port), '127.0.0.1');
  far.on('error', () => socket.destroy());
  socket.on('close', () => far.destroy());
  socket.pipe(far).pipe(socket);
  return far;
}

/** Self-signed, so a server trusts it by having it among its authorities. */
export function certificateFor(name: string): { cert: string; key: string } {
  const { path } = workspace();
  const key = '-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key';
  const args = `req -x509 ${key} -out cert -days 2 -subj /CN=${name} -addext subjectAltName=IP:127.0.0.1`.split(' ');
  execFileSync('openssl', args, { cwd: path, stdio: 'ignore' });
  return { cert: readFileSync(join(path, 'cert'), 'utf8'), key: readFileSync(join(path, 'key'), 'utf8') };
}
