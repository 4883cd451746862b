import { ignoring } from '../../kube/errors.js';
import { namespaceId } from '../../kube/kinds.js';
import { NAMESPACES } from '../../kube/resources.js';
import { Annotation } from '../../model/annotations.js';
import { groupKindOf, type ObjectId } from '../../model/identity.js';
import { annotationOf, type KubeObject } from '../../model/object.js';
import type { PlanContext } from '../context.js';

/** What Kubernetes puts into each new Namespace. */
const COMES_WITH_NAMESPACE = ['ServiceAccount/default', 'ConfigMap/kube-root-ca.crt'];

/**
 * Whether nobody had the chance to own it: kapply made this Namespace, or a controller made it in one that kapply made.
 * That may have been a run that was killed before it got further.
 */
export async function isUnclaimed(id: ObjectId, live: KubeObject, context: PlanContext): Promise<boolean> {
  const { cluster, freshNamespaces, inventory } = context;
  if (freshNamespaces.has(id.namespace) || annotationOf(live, Annotation.createdFor) === inventory.id) return true;
  if (!COMES_WITH_NAMESPACE.includes(`${groupKindOf(id)}/${id.name}`)) return false;
  const namespace = await cluster.get(NAMESPACES, namespaceId(id.namespace)).catch(ignoring(403));
  return [Annotation.owner, Annotation.createdFor].some(
    (mark) => namespace && annotationOf(namespace, mark) === inventory.id,
  );
}
