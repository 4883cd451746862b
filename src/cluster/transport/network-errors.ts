import { messageOf, UserError } from '../../model/errors.js';
import { addressOf, type Endpoint } from './wire.js';

/** A request that got no whole reply. */
export class NetworkError extends UserError {
  constructor(
    message: string,
    /** Trying again cannot help. */
    readonly permanent: boolean,
    /** The server may have carried the request out. */
    readonly sent: boolean,
  ) {
    super(message);
  }
}

/** A failure to connect that a retry would meet again. Its message is shown as it is. */
export class PermanentError extends Error {}

const TRANSIENT: [RegExp, string][] = [
  [/^ECONNREFUSED$/, 'the connection was refused'],
  [/^(ECONNRESET|EPIPE|ERR_HTTP2_(STREAM|SESSION|GOAWAY|INVALID_SESSION).*)$/, 'the connection was cut'],
  [/^ENOTFOUND$/, 'its host name is not known'],
  [/^EAI_AGAIN$/, 'its host name could not be looked up'],
  [/^ETIMEDOUT$/, 'the connection timed out'],
  [/^E(HOST|NET)UNREACH$/, 'there is no route to it'],
];

const PERMANENT: [RegExp, string][] = [
  [
    /SELF_SIGNED|^UNABLE_TO_(VERIFY|GET_ISSUER)|^CERT_(UNTRUSTED|SIGNATURE_FAILURE)$/,
    'its certificate is not signed by a trusted authority. Check certificate-authority',
  ],
  [/^CERT_HAS_EXPIRED$/, 'its certificate has expired'],
  [/^CERT_NOT_YET_VALID$/, "its certificate is not valid yet. Check this machine's clock"],
  [/WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG/, 'it does not speak TLS. Check the port, or use http://'],
  [/ALERT_.*(CERTIFICATE|UNKNOWN_CA)/, 'it wants a client certificate that it trusts, and got none'],
  [/^HPE_/, 'it does not speak HTTP'],
];

export function networkError({ server, proxy }: Endpoint, error: unknown, sent: boolean): NetworkError {
  const { code = '', reason } = error as { code?: string; reason?: string };
  const causeIn = (table: [RegExp, string][]): string | undefined => table.find(([codes]) => codes.test(code))?.[1];
  const permanent =
    code === 'ERR_TLS_CERT_ALTNAME_INVALID'
      ? `its certificate is for another name. ${reason}. Check server or tls-server-name`
      : causeIn(PERMANENT);
  const cause = permanent ?? causeIn(TRANSIENT) ?? reason ?? messageOf(error);
  const route = proxy ? ` through the proxy ${proxy.protocol}//${proxy.host}` : '';
  const message = `Cannot reach the server at ${addressOf(server)}${route}: ${cause}.`;
  return new NetworkError(message, permanent !== undefined || error instanceof PermanentError, sent);
}
