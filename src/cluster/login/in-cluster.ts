import { existsSync } from 'node:fs';
import path from 'node:path';
import { readText, type Profile } from './context.js';

const MOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** The service account of the pod that kapply runs in, if it runs in one. */
export function inClusterProfile(env: NodeJS.ProcessEnv, folder = MOUNT): Profile | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  if (!host || !port || !existsSync(path.join(folder, 'token'))) return undefined;
  const origin = "pod's service account";
  const server = `https://${host.includes(':') ? `[${host}]` : host}:${port}`;
  const namespaceFile = path.join(folder, 'namespace');
  const mounted = existsSync(namespaceFile) ? readText(namespaceFile, "the pod's namespace").trim() : undefined;
  return {
    cluster: { fields: { server, 'certificate-authority': 'ca.crt' }, folder, origin },
    user: { fields: { tokenFile: 'token' }, folder, origin },
    namespace: env.POD_NAMESPACE || mounted || undefined,
  };
}
