import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster, Discovery } from '../cluster/api.js';
import { ApiError } from '../kube/errors.js';
import { CRD, CRDS, isKind, resourcesDefinedBy } from '../kube/kinds.js';
import type { Crd } from '../kube/types.js';
import { UserError } from '../model/errors.js';
import { withValue } from '../model/json.js';
import type { KubeObject } from '../model/object.js';

const TIMEOUT_MS = 60_000;
const POLL_MS = 50;

/**
 * Installs or updates the CRDs among `objects`, and waits until each served version is served. Other kinds are passed
 * over, so an operator's whole release file will do. Of two with one name, the later wins.
 */
export async function installCrds(cluster: Cluster, objects: KubeObject[], signal: AbortSignal): Promise<Crd[]> {
  const byName = new Map(objects.filter((one) => isKind(one, CRD)).map((crd) => [crd.metadata.name, crd]));
  const installed = await Promise.all([...byName.values()].map((crd) => install(cluster, crd, signal)));
  await awaitServed(cluster, installed, signal);
  return installed;
}

/**
 * No conversion webhook can answer in an ephemeral cluster. Without it the server converts by changing `apiVersion`
 * alone, and still checks each object against the schema of its own version. Any other kind is returned as it is.
 */
export function withoutConversionWebhook(object: KubeObject): KubeObject {
  return isKind(object, CRD) ? withValue(object, ['spec', 'conversion'], undefined) : object;
}

export async function awaitServed(
  cluster: Cluster,
  crds: Crd[],
  signal: AbortSignal,
  timeout = TIMEOUT_MS,
): Promise<void> {
  const deadline = Date.now() + timeout;
  while (crds.length > 0) {
    const discovery = await cluster.discover({ refresh: true });
    const [pending] = crds.filter((crd) => !isServed(crd, discovery));
    if (!pending) return;
    const { name } = pending.metadata;
    const live = await cluster.get(CRDS, { namespace: '', name }, { signal });
    const names = live?.status?.conditions?.find(({ type }) => type === 'NamesAccepted');
    if (names?.status === 'False') throw new UserError(`The CRD ${name} cannot be served: ${names.message}`);
    if (Date.now() > deadline)
      throw new UserError(`The CRD ${name} is still not served after ${timeout / 1000} seconds.`);
    await sleep(POLL_MS);
    signal.throwIfAborted();
  }
}

async function install(cluster: Cluster, crd: KubeObject, signal: AbortSignal): Promise<Crd> {
  // The output of `kubectl get` is a common source, and holds fields that only its own cluster would accept.
  const { name, labels, annotations } = crd.metadata;
  const { apiVersion, kind, spec } = withoutConversionWebhook(crd);
  const desired = { apiVersion, kind, metadata: { name, labels, annotations }, spec };
  try {
    return (await cluster.apply(CRDS, desired, { force: true, signal })).object;
  } catch (error) {
    throw error instanceof ApiError ? new UserError(`The CRD ${name} was refused: ${error.message}`) : error;
  }
}

function isServed(crd: Crd, discovery: Discovery): boolean {
  return resourcesDefinedBy(crd).every(
    ({ group, kind, version, plural }) => discovery.find(group, kind, version)?.plural === plural,
  );
}
