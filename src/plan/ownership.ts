import { labelOf, type Inventory } from '../inventory/inventory.js';
import { Annotation, Label } from '../model/annotations.js';
import { annotationOf, type KubeObject } from '../model/object.js';
import type { Settings } from '../model/settings.js';

export type Ownership = { owner: 'us' | 'nobody' } | { owner: 'another'; id: string };

/** An inventory's own ConfigMap has no owner annotation, yet is nobody else's to adopt. */
function ownerIdOf(live: KubeObject): string | undefined {
  const ownId = live.kind === 'ConfigMap' ? live.metadata.labels?.[Label.inventoryId] : undefined;
  return annotationOf(live, Annotation.owner) ?? ownId;
}

export function ownershipOf(live: KubeObject, inventory: Inventory): Ownership {
  const id = ownerIdOf(live);
  if (!id) return { owner: 'nobody' };
  if (id !== inventory.id) return { owner: 'another', id };
  // A copy of an inventory, or of its template, has the same ID and may list the same objects. Only the label, which
  // comes from the inventory's address, tells the two apart.
  const label = live.metadata.labels?.[Label.inventory];
  return label === undefined || label === labelOf(inventory.address)
    ? { owner: 'us' }
    : { owner: 'another', id: label };
}

/** Why the policy bars a declared object from being applied. */
export function barredBy(policy: Settings['inventoryPolicy'], ownership: Ownership): string | undefined {
  if (ownership.owner === 'us' || policy === 'AdoptAll') return undefined;
  if (ownership.owner === 'another') {
    return `It belongs to another inventory, ${ownership.id}, and inventory-policy is ${policy}. Check the inventory's name and namespace or, to take it over, set inventory-policy: AdoptAll.`;
  }
  return policy === 'MustMatch'
    ? 'It exists and belongs to no inventory, and inventory-policy is MustMatch. To take it over, set inventory-policy: AdoptIfNoInventory.'
    : undefined;
}
