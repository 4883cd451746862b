import type { OutgoingHttpHeaders } from 'node:http';
import { UserError } from '../../model/errors.js';
import type { JsonRecord } from '../../model/json.js';
import type { Endpoint } from '../transport/wire.js';
import type { LoginContext, Profile } from './context.js';
import { Credentials } from './credentials.js';
import { clusterFields, endpointOf } from './endpoint.js';
import { inClusterProfile } from './in-cluster.js';
import { keylessProfile, keylessSource } from './keyless.js';
import { profileFromKubeconfig } from './kubeconfig.js';
import { headersOf, IMPERSONATION_FIELDS, keyPairOf, sourceOf } from './user.js';

export interface Login {
  endpoint: Endpoint;
  namespace?: string;
  credentials: Credentials;
  /** For every request. */
  headers: OutgoingHttpHeaders;
  /** The user's entry in the kubeconfig. */
  user: JsonRecord;
}

/** Works out where to connect and as whom, and starts to fetch the credential. */
export async function logIn(context: LoginContext, profile = findProfile(context)): Promise<Login> {
  const endpoint = endpointOf(profile.cluster, context);
  // Like kubectl, send no credential in the clear.
  const isPlain = endpoint.server.protocol === 'http:';
  const user = isPlain ? { ...profile.user, fields: pick(profile.user.fields, IMPERSONATION_FIELDS) } : profile.user;
  const keyPair = keyPairOf(user, context);
  const headers = headersOf(user, context);
  const source = context.settings.server
    ? keylessSource(context)
    : await sourceOf({ ...profile, user }, endpoint, keyPair, context);
  const credentials = new Credentials(source, keyPair, context);
  // The requests that need the credential report a failure to get it.
  credentials.get().catch(() => {});
  return { endpoint, namespace: profile.namespace, credentials, headers, user: user.fields };
}

function findProfile(context: LoginContext): Profile {
  const { settings, host } = context;
  if (settings.server) return keylessProfile(context, settings.server);
  const profile = profileFromKubeconfig(context) ?? (settings.context ? undefined : inClusterProfile(host.env));
  if (profile) return profile;
  throw new UserError(
    'No cluster is configured: there is no kubeconfig input, KUBECONFIG variable or ~/.kube/config. ' +
      'Set kubeconfig, or server for keyless login. A secret that is missing, as for a fork or Dependabot, arrives empty.',
  );
}

/** A kubeconfig that stands alone. It holds the current credential, so that no plugin has to run again. */
export async function kubeconfigOf({ endpoint, namespace, credentials, user }: Login): Promise<string> {
  const { token, keyPair } = await credentials.get();
  const encode = (pem: string | undefined): string | undefined => pem && Buffer.from(pem).toString('base64');
  const name = 'kapply';
  const credential = {
    ...(token ? { token } : pick(user, ['username', 'password'])),
    'client-certificate-data': encode(keyPair?.cert),
    'client-key-data': encode(keyPair?.key),
  };
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    clusters: [{ name, cluster: clusterFields(endpoint) }],
    users: [{ name, user: { ...pick(user, IMPERSONATION_FIELDS), ...credential } }],
  });
}

function pick(fields: JsonRecord, names: string[]): JsonRecord {
  return Object.fromEntries(names.map((name) => [name, fields[name]]));
}
