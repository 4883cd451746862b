import { messageOf, UserError } from '../../model/errors.js';
import { recordAt, textAt } from '../../model/json.js';
import { conceal, type Entry, type LoginContext } from './context.js';
import { expiryOf, type Credential, type CredentialSource } from './credentials.js';

/** Kubernetes 1.26 removed these providers in favour of plugins. */
const SUCCESSORS = new Map([
  ['gcp', 'gke-gcloud-auth-plugin'],
  ['azure', 'kubelogin'],
]);

/** The `auth-provider` of a kubeconfig. Only `oidc` is left. */
export function providerSource({ fields, origin }: Entry, context: LoginContext): CredentialSource {
  const name = textAt(fields, 'auth-provider', 'name') ?? '';
  if (name !== 'oidc') {
    const remedy = `Use ${SUCCESSORS.get(name) ?? 'a credential plugin'} under exec instead.`;
    throw new UserError(
      `The ${origin} has the auth-provider ${JSON.stringify(name)}, which is not supported. ${remedy}`,
    );
  }
  const config = { ...recordAt(fields, 'auth-provider', 'config') };
  const description = `the OIDC token of the ${origin}`;

  async function fetch(): Promise<Credential> {
    conceal(context, textAt(config, 'client-secret'));
    conceal(context, textAt(config, 'refresh-token'));
    if ((expiryOf(textAt(config, 'id-token')) ?? 0) < Date.now() && config['refresh-token']) {
      await refresh(config).catch((error: unknown) => {
        throw new UserError(`Cannot renew ${description}: ${messageOf(error)}.`);
      });
      conceal(context, textAt(config, 'refresh-token'));
    }
    const token = textAt(config, 'id-token');
    return { token, expires: expiryOf(token) };
  }
  return { description, renewable: true, fetch };
}

/** Puts new tokens in `config`. The library is large, and loaded only here. */
async function refresh(config: Record<string, unknown>): Promise<void> {
  const { OpenIDConnectAuth } = await import('@kubernetes/client-node/dist/oidc_auth.js');
  const previous = config['refresh-token'];
  // It renews only a token that it has, and takes one that is no JWT for expired.
  config['id-token'] = 'expired';
  await new OpenIDConnectAuth().applyAuthentication({ name: '', authProvider: { config } }, { headers: {} });
  config['refresh-token'] ??= previous;
}
