import { messageOf, UserError } from '../../model/errors.js';
import { recordAt, textAt } from '../../model/json.js';
import { tryDecodeJson } from '../codec.js';
import { Lifetime } from '../transport/aborts.js';
import { exchange } from '../transport/exchange.js';
import { Pool } from '../transport/pool.js';
import { TIMING } from '../transport/wire.js';
import { maskCredential, pemOf, type Entry, type LoginContext } from './context.js';
import { expiryOf, type Credential, type CredentialSource } from './credentials.js';
import { endpointOf } from './endpoint.js';

interface Tokens {
  token?: string;
  refreshToken?: string;
}

/** Kubernetes 1.26 removed these providers in favour of plugins. */
const SUCCESSORS = new Map([
  ['gcp', 'gke-gcloud-auth-plugin'],
  ['azure', 'kubelogin'],
]);

/** The `auth-provider` of a kubeconfig. Only `oidc` is left. */
export function providerSource({ fields, folder, origin }: Entry, context: LoginContext): CredentialSource {
  const name = textAt(fields, 'auth-provider', 'name') ?? '';
  if (name !== 'oidc') {
    const remedy = `Use ${SUCCESSORS.get(name) ?? 'a credential plugin'} under exec instead.`;
    throw new UserError(
      `The ${origin} has the auth-provider ${JSON.stringify(name)}, which is not supported. ${remedy}`,
    );
  }
  const config = recordAt(fields, 'auth-provider', 'config');
  const provider = { fields: config, folder, origin };
  const description = `the OIDC token of the ${origin}`;
  let tokens: Tokens = { token: textAt(config, 'id-token'), refreshToken: textAt(config, 'refresh-token') };
  maskCredential(context, textAt(config, 'client-secret'));
  maskCredential(context, tokens.refreshToken);

  let isUsed = false;
  async function fetch(): Promise<Credential> {
    // It is asked again only when the token is about to expire, or has been refused.
    if ((isUsed || (expiryOf(tokens.token) ?? 0) < Date.now()) && tokens.refreshToken) {
      tokens = await refresh(provider, tokens.refreshToken, context).catch((error: unknown) => {
        throw new UserError(`Cannot renew ${description}: ${messageOf(error)}`);
      });
      maskCredential(context, tokens.refreshToken);
    }
    isUsed = true;
    return { token: tokens.token, expires: expiryOf(tokens.token) };
  }
  return { description, renewable: true, fetch };
}

/** The refresh grant of OAuth 2. That of @kubernetes/client-node sends no client secret, and fails with its own CA. */
async function refresh(provider: Entry, refreshToken: string, context: LoginContext): Promise<Tokens> {
  const setting = (name: string): string => textAt(provider.fields, name) ?? '';
  const discovery = `${setting('idp-issuer-url').replace(/\/$/, '')}/.well-known/openid-configuration`;
  const tokenUrl = textAt(await askIssuer(provider, context, discovery), 'token_endpoint') ?? '';
  const form = new URLSearchParams({ grant_type: 'refresh_token', refresh_token: refreshToken });
  form.set('client_id', setting('client-id'));
  if (setting('client-secret')) form.set('client_secret', setting('client-secret'));
  const granted = await askIssuer(provider, context, tokenUrl, form.toString());
  const token = textAt(granted, 'id_token');
  if (!token) throw new UserError('the issuer sent no id_token.');
  return { token, refreshToken: textAt(granted, 'refresh_token') ?? refreshToken };
}

async function askIssuer(provider: Entry, context: LoginContext, url: string, form?: string): Promise<unknown> {
  if (!url.startsWith('https://')) throw new UserError('the issuer has no https:// address.');
  const fields = { server: url, 'certificate-authority-data': pemOf(provider, 'idp-certificate-authority') };
  const endpoint = endpointOf({ ...provider, fields }, context);
  const { pathname, search } = endpoint.server;
  const headers = { accept: 'application/json', ...(form && { 'content-type': 'application/x-www-form-urlencoded' }) };
  const request = { method: form ? 'POST' : 'GET', path: pathname + search, headers, body: form };
  const pool = new Pool(endpoint, TIMING);
  const { status, text } = await Lifetime.during([context.closed], async (lifetime) => {
    const wire = await lifetime.join(() => pool.take(undefined).ready);
    return exchange(wire, request, { lifetime, limit: TIMING.retryLimit });
  }).finally(() => pool.close());
  const body = tryDecodeJson(text);
  if (status !== 200) throw new UserError(`the issuer answered ${textAt(body, 'error') ?? status}. Log in again.`);
  return body;
}
