// Prune candidates are the entries of the inventory that the manifests no longer declare.
import { ignoring, isRejection, naming } from '../../kube/errors.js';
import { namespaceId, NAMESPACES } from '../../kube/kinds.js';
import { itemsOf } from '../../kube/types.js';
import { at } from '../../model/json.js';
import { keyOf, matchesAny, type ObjectId } from '../../model/object.js';
import { Managers, ownerReferencePath } from '../../ssa/managers.js';
import { mayBeInstanceOf } from '../apply/values.js';
import { readAsRestored } from '../backups.js';
import { deletionOf, type Apply, type Prune, type Rejected } from '../change.js';
import type { PlanContext } from '../context.js';
import { DeletionRank } from '../order/rank.js';
import { ownershipOf, wasCreatedFor } from '../ownership.js';
import type { Plan } from '../plan.js';
import { checkDeletion, unreadable } from './guards.js';
import { keepForSkippedDocument, keepInUse, type Staying } from './in-use.js';

/** Such a hook is no part of a deploy, so an object that a failed destroy has left of it is a candidate. */
function withoutNeverApplied(rejected: readonly Rejected[]): Rejected[] {
  return rejected.filter(({ isNeverApplied }) => !isNeverApplied);
}

async function readCandidate(id: ObjectId, context: PlanContext): Promise<Prune[]> {
  const { discovery } = context.catalog;
  const resource = discovery.find(id.group, id.kind);

  if (!resource && !discovery.isAvailable(id.group))
    return [unreadable(id, `its API group ${id.group} does not answer.`)];
  try {
    const live = await readAsRestored(id, resource, context);
    return live && resource ? [await checkDeletion(deletionOf(live, resource, 'prune'), context)] : [];
  } catch (error) {
    if (!isRejection(error)) throw naming(id, error);
    return [unreadable(id, error.message)];
  }
}

/**
 * The Namespaces that a destroy finds by their annotations, as no inventory lists them. One was declared, and had to
 * be created before the inventory in it. Another was made by `create-namespace`, and goes only if it is selected.
 */
async function readUnlistedNamespace(name: string, context: PlanContext): Promise<Prune[]> {
  const { cluster, inventory, policy } = context;
  const id = namespaceId(name);
  const isSelected = matchesAny(policy.allowDelete, id);
  const isHome = name === inventory.address.namespace;
  if (inventory.entries.has(keyOf(id)) || !(isSelected || isHome)) return [];
  const live = await cluster.get(NAMESPACES, id).catch(ignoring(403));
  if (!live || live.metadata.deletionTimestamp) return [];
  if (isHome && ownershipOf(live, inventory).owner === 'us')
    return [await checkDeletion(deletionOf(live, NAMESPACES, 'prune'), context)];
  return isSelected && wasCreatedFor(inventory, live) ? [deletionOf(live, NAMESPACES, 'create-namespace')] : [];
}

/** One change for each candidate that exists, before the needs of other objects are weighed. */
export async function readCandidates(context: PlanContext): Promise<Prune[]> {
  const { inventory, catalog, policy, namespace, declared, declarations } = context;
  const declaredKeys = new Set([...declared, ...withoutNeverApplied(declarations.rejected)].map(({ key }) => key));
  const ids = [...inventory.entries].flatMap(([key, id]) => (declaredKeys.has(key) ? [] : id));
  const namespaces = policy.isDestroy ? [...new Set([namespace, inventory.address.namespace])] : [];
  context.podGuard.preload(ids);
  const preloaded = context.live.preload(ids.map((id) => [id, catalog.discovery.find(id.group, id.kind)]));
  const found = await Promise.all([
    preloaded.then(() => Promise.all(ids.map((id) => readCandidate(id, context)))),
    Promise.all(namespaces.map((name) => readUnlistedNamespace(name, context))),
  ]);
  return found.flat(2);
}

/** Its owners are those that it declares, and those that others have given it and that the apply does not remove. */
function afterApply(apply: Apply): Staying {
  const { id, wholeBody: object } = apply;
  const declared = itemsOf(object.metadata.ownerReferences);
  if (apply.type !== 'update') return { id, object, owners: declared };
  const { uid, ownerReferences = [] } = apply.live.metadata;
  const ofOthers = ownerReferences.length > 0 && new Managers(apply.live).othersAfter(apply.fieldsToAdopt);
  const given = ownerReferences.filter((owner) => at(ofOthers, ...ownerReferencePath(owner)));
  return { id, object, uid, owners: [...declared, ...given] };
}

/** Weighs the candidates against all that is declared, and all that runs. */
export async function planPrunes(
  candidates: Prune[],
  staying: Apply[],
  context: PlanContext,
): Promise<Pick<Plan, 'prunes' | 'absent'>> {
  const { rejected, hasUnidentified } = context.declarations;
  const keys = new Set([...staying, ...withoutNeverApplied(rejected)].map(({ key }) => key));
  const counted = staying.filter(({ declared }) => declared.manifest.pending?.countUnknown);
  const isDeclared = (key: string): boolean =>
    keys.has(key) || counted.some(({ declared }) => mayBeInstanceOf(declared, key));
  // One object can be served under two groups.
  const uids = new Set(staying.flatMap(({ live }) => live?.metadata.uid ?? []));
  const prunes = candidates.filter(({ key, live }) => !isDeclared(key) && !uids.has(live?.metadata.uid ?? ''));
  const present = new Set(prunes.map(({ key }) => key));
  const objects = staying.map(afterApply);
  const undeclared = keepInUse(hasUnidentified ? prunes.map(keepForSkippedDocument) : prunes, objects, context);
  const unused = await context.podGuard.plan(undeclared, staying);
  return {
    prunes: unused.some((prune, index) => prune !== undeclared[index]) ? keepInUse(unused, objects, context) : unused,
    absent: [...context.inventory.entries.keys()].filter((key) => !present.has(key) && !isDeclared(key)),
  };
}

/** A webhook that is down and blocks an apply goes before the applies, if it is to go at all. */
export function blockersFirst(prunes: readonly Prune[], applies: Apply[]): Prune[] {
  const awaited = new Set(applies.map(({ awaits }) => awaits));
  return prunes.map((one) =>
    one.type === 'delete' && awaited.has(one.key) ? { ...one, rank: DeletionRank.beforeApply } : one,
  );
}
