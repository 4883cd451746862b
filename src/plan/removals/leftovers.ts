import { isRejection } from '../../kube/errors.js';
import { Annotation } from '../../model/annotations.js';
import { keyOf, nameOf, type ObjectId } from '../../model/identity.js';
import { at, digestOf } from '../../model/json.js';
import { annotationOf, type KubeObject } from '../../model/object.js';
import { Managers } from '../../ssa/managers.js';
import type { Removal } from '../change.js';
import type { PlanContext } from '../context.js';
import { ownershipOf } from '../ownership.js';

const KEEP_MARKS = [
  [Annotation.onRemove, 'keep'],
  [Annotation.deletion, 'detach'],
  [Annotation.helmResourcePolicy, 'keep'],
] as const;

export function kept(removal: Removal, release: Removal['release'], message: string): Removal {
  return { ...removal, action: 'keep', release, message, guarded: false };
}

/** Whether it is to be deleted, or would be if `allow-delete` selected it. */
export function isAtStake({ action, guarded }: Removal): boolean {
  return action === 'delete' || guarded === true;
}

export function deletionOf(id: ObjectId, live: KubeObject | undefined, resource: Removal['resource']): Removal {
  return {
    id,
    key: keyOf(id),
    resource,
    live,
    action: 'delete',
    status: 'planned',
    message: '',
    diff: [],
    substance: digestOf(live?.metadata.uid),
  };
}

/** A controller that the manifest did not itself name as the owner. */
function newControllerOf(live: KubeObject): string | undefined {
  const controller = live.metadata.ownerReferences?.find((owner) => owner.controller);
  const step = `k:${JSON.stringify({ uid: controller?.uid })}`;
  if (!controller || at(new Managers(live).ours, 'f:metadata', 'f:ownerReferences', step)) return undefined;
  return `${controller.kind}/${controller.name}`;
}

/** What the object itself says about its deletion. Ownership comes first, so another owner's marks are never touched. */
async function decide(removal: Removal, live: KubeObject, context: PlanContext): Promise<Removal> {
  const { settings, inventory, destroying } = context;
  const ownership = ownershipOf(live, inventory);
  if (ownership.owner === 'another')
    return kept(removal, 'drop', `It now belongs to the inventory ${ownership.id}, and is let go.`);
  if (ownership.owner === 'nobody' && settings.inventoryPolicy === 'MustMatch') {
    return kept(
      removal,
      'drop',
      'It does not carry the mark of this inventory, and is let go, as inventory-policy is MustMatch.',
    );
  }
  if (!settings.prune && !destroying) return kept(removal, 'stay', 'It stays for a later prune, as prune is false.');

  const mark = KEEP_MARKS.find(([name, value]) => annotationOf(live, name)?.trim().toLowerCase() === value);
  if (mark) return kept(removal, 'unmark', `It has ${mark.join(': ')}, and is let go.`);
  const controller = newControllerOf(live);
  if (controller) return kept(removal, 'unmark', `${controller} now controls it, so it is let go.`);

  const danger = live.metadata.deletionTimestamp ? undefined : await context.dataGuard.objectionTo(removal.id, live);
  if (!danger) return removal;
  return {
    ...kept(removal, 'stay', `It is kept, as ${danger}. To delete it, add ${nameOf(removal.id)} to allow-delete.`),
    guarded: true,
  };
}

/** Undefined when the object is gone. */
export async function planLeftover(id: ObjectId, context: PlanContext): Promise<Removal | undefined> {
  const { discovery } = context.catalog;
  const resource = discovery.find(id.group, id.kind);
  const unread = deletionOf(id, undefined, resource);
  if (!discovery.isAvailable(id.group) && !resource) {
    return kept(
      unread,
      'stay',
      `Its API group ${id.group} does not answer, so it stays in the inventory for a later prune.`,
    );
  }
  try {
    const live = resource && (await context.live.read({ id, key: unread.key, resource }));
    return live && (await decide(deletionOf(id, live, resource), live, context));
  } catch (error) {
    if (!isRejection(error)) throw error;
    return kept(unread, 'stay', `It cannot be read, so it stays in the inventory for a later prune: ${error.message}`);
  }
}

/** One removal for each of the given entries that still exists, before the needs of other objects are weighed. */
export async function planLeftovers(ids: ObjectId[], context: PlanContext): Promise<Removal[]> {
  const { discovery } = context.catalog;
  await context.live.preload(
    ids.flatMap((id) => {
      const resource = discovery.find(id.group, id.kind);
      return resource ? [{ id, key: keyOf(id), resource }] : [];
    }),
  );
  const removals = await Promise.all(ids.map((id) => planLeftover(id, context)));
  return removals.filter((removal) => removal !== undefined);
}
