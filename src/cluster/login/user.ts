import type { OutgoingHttpHeaders } from 'node:http';
import path from 'node:path';
import { UserError } from '../../model/errors.js';
import { isList, isRecord, recordAt, textAt } from '../../model/json.js';
import type { Endpoint, KeyPair } from '../transport/wire.js';
import { maskCredential, pemOf, readText, type Entry, type LoginContext, type Profile } from './context.js';
import type { CredentialSource } from './credentials.js';

/** A mounted token is rotated on disk, so it is read again about every minute. */
const TOKEN_FILE_LIFE_MS = 120_000;

export const IMPERSONATION_FIELDS = ['as', 'as-uid', 'as-groups', 'as-user-extra'];

export function keyPairOf(user: Entry, context: LoginContext): KeyPair | undefined {
  maskCredential(context, textAt(user.fields, 'client-key-data'));
  const cert = pemOf(user, 'client-certificate');
  const key = pemOf(user, 'client-key');
  if (cert && !key) throw new UserError(`The ${user.origin} has a client certificate but no client-key.`);
  return cert && key ? { cert, key } : undefined;
}

/** As in kubectl, a token file goes before a token, and any fixed credential before a plugin. */
export async function sourceOf(
  { user, cluster }: Profile,
  endpoint: Endpoint,
  keyPair: KeyPair | undefined,
  context: LoginContext,
): Promise<CredentialSource> {
  const { fields, folder, origin } = user;
  const token = textAt(fields, 'token');
  const tokenFile = textAt(fields, 'tokenFile');
  if (tokenFile) {
    const description = `the token file of the ${origin}`;
    const read = (): string => readText(path.resolve(folder, tokenFile), description);
    return { description, renewable: true, fetch: () => ({ token: read(), expires: Date.now() + TOKEN_FILE_LIFE_MS }) };
  }
  if (token) return { description: `the token of the ${origin}`, fetch: () => ({ token }) };
  if (isRecord(fields['auth-provider'])) return (await import('./auth-provider.js')).providerSource(user, context);
  const fixed = keyPair ? 'client certificate' : textAt(fields, 'username') ? 'password' : undefined;
  if (!fixed && isRecord(fields.exec))
    return (await import('./exec.js')).execSource({ user, cluster }, endpoint, context);
  return { description: fixed && `the ${fixed} of the ${origin}`, fetch: () => ({}) };
}

/** Basic authentication and impersonation. */
export function headersOf({ fields, origin }: Entry, context: LoginContext): OutgoingHttpHeaders {
  const headers: OutgoingHttpHeaders = {};
  const set = (name: string, value: unknown): void => {
    const values = (isList(value) ? value : [value]).filter(Boolean).map(String);
    if (values.some((text) => /\p{Cc}/u.test(text)))
      throw new UserError(`The ${origin} impersonates a name with a control character.`);
    // Node writes a header's characters as single bytes.
    if (values.length > 0) headers[name] = values.map((text) => Buffer.from(text).toString('latin1'));
  };
  set('impersonate-user', fields.as);
  set('impersonate-uid', fields['as-uid']);
  set('impersonate-group', fields['as-groups']);
  for (const [key, values] of Object.entries(recordAt(fields, 'as-user-extra'))) {
    const escaped = encodeURIComponent(key).replace(/[()]/g, (raw) => `%${raw.charCodeAt(0).toString(16)}`);
    set(`impersonate-extra-${escaped}`, values);
  }

  const username = textAt(fields, 'username');
  if (username) {
    const password = textAt(fields, 'password') ?? '';
    const encoded = Buffer.from(`${username}:${password}`).toString('base64');
    maskCredential(context, password);
    maskCredential(context, encoded);
    headers.authorization = `Basic ${encoded}`;
  }
  return headers;
}
