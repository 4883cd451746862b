import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster, Discovery } from '../cluster/api.js';
import { ApiError } from '../kube/errors.js';
import { CRDS } from '../kube/resources.js';
import { UserError } from '../model/errors.js';
import { groupOf } from '../model/identity.js';
import { at, listAt, textAt, withValue } from '../model/json.js';
import type { KubeObject } from '../model/object.js';

const PATIENCE_MS = 60_000;
const POLL_MS = 50;

/**
 * Installs or updates the CRDs among `objects`, and waits until each served version is served. Other kinds are passed
 * over, so an operator's whole release file will do. Of two with one name, the later wins.
 */
export async function installCrds(cluster: Cluster, objects: KubeObject[], signal: AbortSignal): Promise<KubeObject[]> {
  const byName = new Map(objects.filter(isCrd).map((crd) => [crd.metadata.name, crd]));
  const installed = await Promise.all([...byName.values()].map((crd) => install(cluster, crd, signal)));
  await awaitServed(cluster, installed, signal);
  return installed;
}

/**
 * No conversion webhook can answer in an ephemeral cluster. Without it the server converts by changing `apiVersion`
 * alone, and still checks each object against the schema of its own version. Any other kind is returned as it is.
 */
export function withoutConversionWebhook(object: KubeObject): KubeObject {
  return isCrd(object) ? withValue(object, ['spec', 'conversion'], undefined) : object;
}

export async function awaitServed(
  cluster: Cluster,
  crds: KubeObject[],
  signal: AbortSignal,
  patience = PATIENCE_MS,
): Promise<void> {
  const deadline = Date.now() + patience;
  while (crds.length > 0) {
    const discovery = await cluster.discover({ refresh: true });
    const [pending] = crds.filter((crd) => !isServed(crd, discovery));
    if (!pending) return;
    const { name } = pending.metadata;
    const live = await cluster.get(CRDS, { namespace: '', name }, { signal });
    const names = listAt(live, 'status', 'conditions').find((condition) => at(condition, 'type') === 'NamesAccepted');
    if (at(names, 'status') === 'False')
      throw new UserError(`The CRD ${name} cannot be served: ${textAt(names, 'message')}`);
    if (Date.now() > deadline)
      throw new UserError(`The CRD ${name} is still not served after ${patience / 1000} seconds.`);
    await sleep(POLL_MS);
    signal.throwIfAborted();
  }
}

async function install(cluster: Cluster, crd: KubeObject, signal: AbortSignal): Promise<KubeObject> {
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

function isCrd({ apiVersion, kind }: KubeObject): boolean {
  return kind === CRDS.kind && groupOf(apiVersion) === CRDS.group;
}

function isServed({ spec }: KubeObject, discovery: Discovery): boolean {
  const [group = '', kind = ''] = [textAt(spec, 'group'), textAt(spec, 'names', 'kind')];
  return listAt(spec, 'versions')
    .filter((version) => at(version, 'served') === true)
    .every((version) => discovery.find(group, kind, textAt(version, 'name'))?.plural === at(spec, 'names', 'plural'));
}
