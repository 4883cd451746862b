import type { Address } from '../cluster/api.js';
import { HelmAnnotation } from '../helm/hooks.js';
import { describeRelease, releaseOf } from '../helm/release.js';
import { labelOf, type Inventory } from '../inventory/inventory.js';
import { ignoring } from '../kube/errors.js';
import { isKind, namespaceId, NAMESPACES } from '../kube/kinds.js';
import { Annotation, annotationOf, groupKindOf, idOf, Label, type KubeObject, type ObjectId } from '../model/object.js';
import { listed } from '../model/text.js';
import type { PlanContext } from './context.js';

export type Ownership = { owner: 'us' | 'nobody' } | { owner: 'another'; id: string };

/** What Kubernetes puts into each new Namespace. */
const COMES_WITH_NAMESPACE = ['ServiceAccount/default', 'ConfigMap/kube-root-ca.crt'];

export function ownershipOf(live: KubeObject, inventory: Inventory): Ownership {
  const { labels } = live.metadata;
  // An inventory's own ConfigMap has no owner annotation, yet is nobody else's to adopt.
  const id = annotationOf(live, Annotation.owner) ?? (isKind(live, 'ConfigMap') && labels?.[Label.inventoryId]);
  if (!id) return { owner: 'nobody' };
  if (id !== inventory.id) return { owner: 'another', id };
  // A copy of an inventory, or of its template, has the same ID and may list the same objects. Only the label, which
  // comes from the inventory's address, tells the two apart.
  const label = labels?.[Label.inventory] ?? labelOf(inventory.address);
  return label === labelOf(inventory.address) ? { owner: 'us' } : { owner: 'another', id: label };
}

/** Whether `create-namespace` made the Namespace for this inventory. */
export function wasCreatedFor({ id }: Inventory, namespace: KubeObject): boolean {
  return annotationOf(namespace, Annotation.createdFor) === id;
}

/** Whether it is a Namespace that this run has created, or is in one. */
export function isOfCreatedNamespace(id: ObjectId, { createdNamespaces }: PlanContext): boolean {
  return createdNamespaces.has(isKind(id, 'Namespace') ? id.name : id.namespace);
}

/**
 * Whether nobody had the chance to own it: kapply made this Namespace, or a controller made the object in one that
 * kapply made. That may have been a run that was killed before it got further.
 */
async function cameWithOurNamespace(live: KubeObject, context: PlanContext): Promise<boolean> {
  const { cluster, createdNamespaces, inventory } = context;
  const id = idOf(live);
  if (createdNamespaces.has(id.namespace) || wasCreatedFor(inventory, live)) return true;
  if (!COMES_WITH_NAMESPACE.includes(`${groupKindOf(id)}/${id.name}`)) return false;
  const namespace = await cluster.get(NAMESPACES, namespaceId(id.namespace)).catch(ignoring(403));
  if (!namespace) return false;
  return wasCreatedFor(inventory, namespace) || annotationOf(namespace, Annotation.owner) === inventory.id;
}

/** A takeover adopts only the hooks that it runs. Helm leaves the others behind, with nothing to name their release. */
function isHookLeftByHelm(live: KubeObject, { history }: Inventory): boolean {
  return history.helmRelease !== undefined && annotationOf(live, HelmAnnotation.hook) !== undefined;
}

export function adviceToTakeOver(owner: Address, { release, namespace }: PlanContext): string {
  const inputs = ['inventory-policy: AdoptIfNoInventory'];
  if (release && owner.name !== release.name) inputs.push(`release-name: ${owner.name}`);
  if (release && owner.namespace !== namespace) inputs.push(`namespace: ${owner.namespace}`);
  return `To take it over, set ${listed(inputs)}.`;
}

/** Why `inventory-policy` does not let this inventory write the live object. */
export async function whyNotAdoptable(live: KubeObject, context: PlanContext): Promise<string | undefined> {
  const { inventoryPolicy } = context.policy;
  const ownership = ownershipOf(live, context.inventory);
  if (ownership.owner === 'us' || inventoryPolicy === 'AdoptAll') return undefined;
  if (ownership.owner === 'another') {
    return `It belongs to another inventory, ${ownership.id}, and inventory-policy is ${inventoryPolicy}. Check the inventory's name and namespace or, to take it over, set inventory-policy: AdoptAll.`;
  }
  if (inventoryPolicy !== 'MustMatch' || isHookLeftByHelm(live, context.inventory)) return undefined;
  if (await cameWithOurNamespace(live, context)) return undefined;
  const owner = releaseOf(live);
  if (owner)
    return `It belongs to the ${describeRelease(owner)}, and inventory-policy is MustMatch. ${adviceToTakeOver(owner, context)}`;
  return 'It exists and belongs to no inventory, and inventory-policy is MustMatch. To take it over, set inventory-policy: AdoptIfNoInventory.';
}
