// Namespaces that must exist before the lock or the first write.
import { ONLY_IF_ABSENT, type Cluster } from '../cluster/api.js';
import { ignoring } from '../kube/errors.js';
import { isKind, namespaceId, namespaceKey } from '../kube/kinds.js';
import { NAMESPACES } from '../kube/resources.js';
import { Annotation } from '../model/annotations.js';
import { UserError } from '../model/errors.js';
import { withValue } from '../model/json.js';
import type { Plan, Planner, Policy } from '../plan/index.js';
import type { Session } from '../session/session.js';

/**
 * The Namespaces that `create-namespace` is to make. Unless `homeExists` is known, a missing Namespace for the
 * inventory that nothing will make is an error.
 */
export async function findMissingNamespaces(
  session: Session,
  policy: Policy,
  { homeExists = false } = {},
): Promise<string[]> {
  const { settings, cluster, address, manifests, namespace } = session;
  if (policy.isDestroy) return [];
  const names = new Set([...(homeExists ? [] : [address.namespace]), ...(settings.createNamespace ? [namespace] : [])]);
  for (const { object } of manifests.manifests) if (isKind(object, 'Namespace')) names.delete(object.metadata.name);
  // One that the user may not read is taken to exist.
  const ifMissing = async (name: string): Promise<string[]> =>
    (await cluster.get(NAMESPACES, namespaceId(name)).then((found) => !found, ignoring(403))) ? [name] : [];
  const missing = (await Promise.all([...names].map(ifMissing))).flat();
  // A broken document stops the run anyway, and may be that very Namespace.
  const isStoppedAnyway = manifests.errors.length > 0 && policy.validationPolicy === 'ExitEarly';
  if (missing.length === 0 || settings.createNamespace || isStoppedAnyway) return missing;
  throw new UserError(
    `The namespace ${address.namespace} does not exist. Add the Namespace to the manifests, or set create-namespace: true.`,
  );
}

/** Creates a Namespace that the plan counts on, as declared or else bare. Another run may be quicker, which is as good. */
export async function createNamespace(
  name: string,
  { applies, inventory }: Plan,
  cluster: Cluster,
  planner: Planner,
): Promise<void> {
  const body = applies.find(({ key }) => key === namespaceKey(name))?.body;
  const annotations = { [Annotation.createdFor]: inventory.id };
  await (
    body
      ? cluster.apply(NAMESPACES, withValue(body, ['metadata', 'resourceVersion'], ONLY_IF_ABSENT))
      : cluster.create(NAMESPACES, { apiVersion: 'v1', kind: 'Namespace', metadata: { name, annotations } })
  ).catch(ignoring(409));
  planner.noteNamespaceCreated(name);
}
