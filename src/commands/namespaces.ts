import { ONLY_IF_ABSENT } from '../cluster/api.js';
import { hasCode, ignoring } from '../kube/errors.js';
import { isKind, namespaceId, namespaceKey } from '../kube/kinds.js';
import { NAMESPACES } from '../kube/resources.js';
import { Annotation } from '../model/annotations.js';
import { UserError } from '../model/errors.js';
import { idOf } from '../model/identity.js';
import { withValue } from '../model/json.js';
import { isPlanned } from '../plan/change.js';
import type { Plan } from '../plan/plan.js';
import type { Session } from './session.js';

function isDeclared(name: string, { set }: Session): boolean {
  return set.manifests.some(({ object }) => isKind(idOf(object), 'Namespace') && object.metadata.name === name);
}

/**
 * The Namespaces that `create-namespace` is to make. Unless `homeExists` is known, a missing Namespace for the
 * inventory that nothing will make is an error.
 */
export async function findComingNamespaces(session: Session, homeExists: boolean): Promise<Set<string>> {
  const { settings, cluster, store, set, namespace, destroying } = session;
  const home = store.address.namespace;
  const names = new Set<string>();
  if (!destroying && !homeExists) names.add(home);
  if (!destroying && settings.createNamespace) names.add(namespace);
  // One that the user may not read is taken to exist.
  const ifMissing = async (name: string): Promise<string[]> =>
    (await cluster.get(NAMESPACES, namespaceId(name)).then((found) => !found, ignoring(403))) ? [name] : [];
  const missing = (await Promise.all([...names].filter((name) => !isDeclared(name, session)).map(ifMissing))).flat();
  // A broken document stops the run anyway, and may be that very Namespace.
  const isDoomed = set.errors.length > 0 && settings.validationPolicy === 'ExitEarly';
  if (missing.length > 0 && !settings.createNamespace && !isDoomed) {
    throw new UserError(
      `The namespace ${home} does not exist. Add the Namespace to the manifests, or set create-namespace: true.`,
    );
  }
  return new Set(missing);
}

/** Creates a Namespace that the plan counts on, as declared or else bare. Another run may be quicker, which is as good. */
export async function createNamespace(name: string, { applies, context }: Plan): Promise<void> {
  const declared = applies.find(
    (apply) => apply.key === namespaceKey(name) && isPlanned(apply) && apply.action === 'create',
  );
  if (!declared && !context.comingNamespaces.has(name)) return;
  const annotations = { [Annotation.createdFor]: context.inventory.id };
  const object = declared?.body ?? { apiVersion: 'v1', kind: 'Namespace', metadata: { name, annotations } };
  try {
    await (declared
      ? context.cluster.apply(NAMESPACES, withValue(object, ['metadata', 'resourceVersion'], ONLY_IF_ABSENT))
      : context.cluster.create(NAMESPACES, object));
  } catch (error) {
    if (!hasCode(error, 409)) throw error;
  }
  context.freshNamespaces.add(name);
}
