import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import tls from 'node:tls';

/** Where Debian, Red Hat, SUSE and Alpine keep the system's authorities. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

/** Node 22 and later read the stores of macOS and Windows. */
const { getCACertificates } = tls as { getCACertificates?: (store: 'system') => string[] };

/** Node and Go both pass over a file of authorities that they cannot read. */
function readable<T>(read: () => T[]): T[] {
  try {
    return read();
  } catch {
    return [];
  }
}

/** The authorities that Node trusts and those that Helm trusts, as PEM. */
export function trustedAuthorities(env: NodeJS.ProcessEnv): string {
  const folders = env.SSL_CERT_DIR?.split(delimiter) ?? [];
  const files = [
    env.NODE_EXTRA_CA_CERTS ?? '',
    env.SSL_CERT_FILE || (SYSTEM_BUNDLES.find(existsSync) ?? ''),
    ...folders.flatMap((folder) => readable(() => readdirSync(folder)).map((name) => join(folder, name))),
  ];
  const pems = [
    ...tls.rootCertificates,
    ...files.flatMap((file) => readable(() => [readFileSync(file, 'utf8')])),
    ...(getCACertificates?.('system') ?? []),
  ];
  return pems.join('\n');
}
