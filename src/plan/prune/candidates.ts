// Prune candidates are the entries of the inventory that the manifests no longer declare.
import { ignoring, isRejection } from '../../kube/errors.js';
import { namespaceId } from '../../kube/kinds.js';
import { NAMESPACES } from '../../kube/resources.js';
import { keyOf, matches, type ObjectId } from '../../model/identity.js';
import { mayBeInstanceOf } from '../apply/values.js';
import { deletionOf, type Apply, type Identified, type Prune, type Rejected, type Untouched } from '../change.js';
import type { PlanContext } from '../context.js';
import { DeletionRank } from '../order/rank.js';
import { ownershipOf, wasCreatedFor } from '../ownership.js';
import { checkDeletion } from './guards.js';
import { keepInUse } from './in-use.js';
import { keepForSkippedDocument } from './unapplied.js';

function unreadable(id: ObjectId, message: string): Untouched {
  const change = { id, key: keyOf(id), status: 'planned', message, changeHash: '' } as const;
  return { ...change, type: 'keep', action: 'keep', cause: 'prune', diff: [] };
}

async function readCandidate(id: ObjectId, context: PlanContext): Promise<Prune[]> {
  const { discovery } = context.catalog;
  const resource = discovery.find(id.group, id.kind);
  const stays = 'so it stays in the inventory for a later prune';
  if (!resource && !discovery.isAvailable(id.group))
    return [unreadable(id, `Its API group ${id.group} does not answer, ${stays}.`)];
  try {
    const live = await context.live.read(id, resource);
    return live && resource
      ? [await checkDeletion({ ...deletionOf(live, resource, 'prune'), id, key: keyOf(id) }, context)]
      : [];
  } catch (error) {
    if (!isRejection(error)) throw error;
    return [unreadable(id, `It cannot be read, ${stays}: ${error.message}`)];
  }
}

/**
 * The Namespaces that a destroy finds by their annotations, as no inventory lists them. One was declared, and had to
 * be created before the inventory in it. Another was made by `create-namespace`, and goes only if it is selected.
 */
async function readUnlistedNamespace(name: string, context: PlanContext): Promise<Prune[]> {
  const { cluster, inventory, policy } = context;
  const id = namespaceId(name);
  const isSelected = policy.allowDelete.some((selector) => matches(selector, id));
  const isHome = name === inventory.address.namespace;
  if (inventory.entries.has(keyOf(id)) || !(isSelected || isHome)) return [];
  const live = await cluster.get(NAMESPACES, id).catch(ignoring(403));
  if (!live || live.metadata.deletionTimestamp) return [];
  if (isHome && ownershipOf(live, inventory).owner === 'us')
    return [await checkDeletion(deletionOf(live, NAMESPACES, 'prune'), context)];
  return isSelected && wasCreatedFor(inventory, live) ? [deletionOf(live, NAMESPACES, 'create-namespace')] : [];
}

/** One change for each candidate that exists, before the needs of other objects are weighed. */
export async function readCandidates(declared: Identified[], context: PlanContext): Promise<Prune[]> {
  const { inventory, catalog, policy, namespace } = context;
  const declaredKeys = new Set(declared.map(({ key }) => key));
  const ids = [...inventory.entries].flatMap(([key, id]) => (declaredKeys.has(key) ? [] : id));
  const namespaces = policy.isDestroy ? [...new Set([namespace, inventory.address.namespace])] : [];
  const preloaded = context.live.preload(ids.map((id) => [id, catalog.discovery.find(id.group, id.kind)]));
  const found = await Promise.all([
    preloaded.then(() => Promise.all(ids.map((id) => readCandidate(id, context)))),
    Promise.all(namespaces.map((name) => readUnlistedNamespace(name, context))),
  ]);
  return found.flat(2);
}

/** Weighs the candidates against all that is declared. */
export function planPrunes(
  candidates: Prune[],
  { staying, rejected, hasUnidentified }: { staying: Apply[]; rejected: readonly Rejected[]; hasUnidentified: boolean },
  context: PlanContext,
): { prunes: readonly Prune[]; absent: string[] } {
  const keys = new Set([...staying, ...rejected].map(({ key }) => key));
  const counted = staying.filter(({ declared }) => declared.manifest.pending?.countUnknown);
  const isDeclared = (key: string): boolean =>
    keys.has(key) || counted.some(({ declared }) => mayBeInstanceOf(declared, key));
  // One object can be served under two groups.
  const uids = new Set(staying.flatMap(({ live }) => live?.metadata.uid ?? []));
  const prunes = candidates.filter(({ key, live }) => !isDeclared(key) && !uids.has(live?.metadata.uid ?? ''));
  const present = new Set(prunes.map(({ key }) => key));
  const objects = staying.map(({ id, wholeBody }) => ({ id, object: wholeBody }));
  return {
    prunes: keepInUse(hasUnidentified ? prunes.map(keepForSkippedDocument) : prunes, objects, context),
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
