import net from 'node:net';
import { unescape } from 'node:querystring';
import { UserError } from '../../model/errors.js';
import { textAt, type JsonRecord } from '../../model/json.js';
import { addressOf, hostOf, isLoopback, portOf, type Endpoint } from '../transport/wire.js';
import { isSet, maskCredential, pemOf, type Entry, type LoginContext } from './context.js';

export function endpointOf(cluster: Entry, context: LoginContext): Endpoint {
  const { fields, origin } = cluster;
  const server = parseUrl(textAt(fields, 'server') ?? '', ['https', 'http'], `The server of the ${origin}`);
  const authority = pemOf(cluster, 'certificate-authority');
  const insecure = isSet(fields['insecure-skip-tls-verify']);
  if (authority && insecure)
    throw new UserError(`The ${origin} has both a certificate authority and insecure-skip-tls-verify. Remove one.`);
  const proxy = proxyFor(server, cluster, context.host.env);
  if (proxy?.password)
    new Set([proxy.password, unescape(proxy.password)]).forEach((form) => maskCredential(context, form));
  const serverName = textAt(fields, 'tls-server-name') || undefined;
  const disableCompression = isSet(fields['disable-compression']);
  return { server, authority, insecure, serverName, proxy, disableCompression };
}

/** The endpoint as a kubeconfig's cluster, with nothing left in files. */
export function clusterFields({ server, authority, insecure, serverName, proxy }: Endpoint): JsonRecord {
  return {
    server: addressOf(server),
    'certificate-authority-data': authority && Buffer.from(authority).toString('base64'),
    'insecure-skip-tls-verify': Boolean(insecure),
    'tls-server-name': serverName,
    'proxy-url': proxy?.href.replace(/^socks5h/, 'socks5'),
  };
}

/** The first scheme is the default. The value is never quoted, as it may hold a password. */
function parseUrl(value: string, schemes: string[], what: string): URL {
  const text = value.includes('://') ? value : `${schemes[0]}://${value.trim()}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.hostname && schemes.includes(url.protocol.slice(0, -1))) return url;
  const starts = schemes.map((scheme) => `${scheme}://`).join(' or ');
  throw new UserError(`${what} is ${value ? 'not a URL' : 'missing: it is a URL'} that starts with ${starts}.`);
}

const PROXY_SCHEMES = ['http', 'https', 'socks5', 'socks5h'];

function proxyFor(server: URL, { fields, origin }: Entry, env: NodeJS.ProcessEnv): URL | undefined {
  const own = textAt(fields, 'proxy-url');
  return own ? parseUrl(own, PROXY_SCHEMES, `The proxy-url of the ${origin}`) : proxyFromEnvironment(server, env);
}

/** The proxy that kubectl and Helm would use. */
export function proxyFromEnvironment(server: URL, env: NodeJS.ProcessEnv): URL | undefined {
  const variable = (name: string): string => env[name] || env[name.toLowerCase()] || '';
  const name = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  if (!variable(name) || isLoopback(server)) return undefined;
  const exceptions = variable('NO_PROXY').split(/[\s,]+/);
  if (exceptions.some((entry) => exempts(entry.toLowerCase(), server))) return undefined;
  return parseUrl(variable(name), PROXY_SCHEMES, `The variable ${name}`);
}

/** As Go reads NO_PROXY: `*`, an address, a network, a domain with its subdomains, or after a dot those alone. */
function exempts(entry: string, server: URL): boolean {
  const host = hostOf(server);
  if (entry === '*') return true;
  if (entry.includes('/') || net.isIP(entry)) return isInNetwork(host, entry);
  const [, name = '', port] = /^\[?(.*?)\]?(?::(\d+))?$/.exec(entry) ?? [];
  if (!name || (port && Number(port) !== portOf(server))) return false;
  if (net.isIP(host)) return isInNetwork(host, name);
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

function isInNetwork(host: string, network: string): boolean {
  const [address = '', bits] = network.split('/');
  const [family, width] = net.isIPv4(host) ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const prefix = bits === undefined ? width : /^\d+$/.test(bits) ? Number(bits) : Infinity;
  if (!net.isIP(host) || net.isIP(address) !== net.isIP(host) || prefix > width) return false;
  const list = new net.BlockList();
  list.addSubnet(address, prefix, family);
  return list.check(host, family);
}
