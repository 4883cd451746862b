import { ignoring, isNamespaceMissing, isRejection } from '../../kube/errors.js';
import { causesOf } from '../../kube/invalid.js';
import { isKind, scopeOf } from '../../kube/kinds.js';
import { groupKindOf } from '../../model/identity.js';
import { isApply, isInvalid, kept, type Change, type Prune } from '../change.js';
import type { PlanContext } from '../context.js';
import { keepInUse, mayBeDeleted, type Staying } from './in-use.js';

export function keepForSkippedDocument(prune: Prune): Prune {
  const reason = 'It is not pruned, as a document that is skipped may be this object, or its successor.';
  return prune.type === 'forget' ? prune : kept(prune, 'keep', reason);
}

function hasInvalidIdentity(change: Change): boolean {
  const error = isApply(change) && change.error;
  if (!error) return false;
  return isNamespaceMissing(error) || causesOf(error).some(({ field = '' }) => /^metadata\.name(space)?$/.test(field));
}

function kindAndNameOf({ id }: Change): string {
  return `${groupKindOf(id)}/${id.name}`;
}

function servesTraffic({ id }: Change): boolean {
  return isKind(id, 'Service', 'Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps', 'Ingress.networking.k8s.io');
}

/**
 * Keeps the prune candidates that invalid and skipped objects may need: what their live copies still use, and what a
 * typing mistake in a name or a namespace has made look like a candidate.
 */
export async function keepForUnapplied(
  prunes: readonly Prune[],
  unapplied: Change[],
  context: PlanContext,
): Promise<readonly Prune[]> {
  if (unapplied.length === 0 || !prunes.some(mayBeDeleted)) return prunes;
  const { inventory, catalog, live } = context;
  const unlisted = unapplied.filter(({ key }) => !inventory.entries.has(key));
  const mayBeAny = unlisted.filter(isInvalid).some(hasInvalidIdentity);
  const sameNames = new Set(unlisted.filter(isInvalid).map(kindAndNameOf));
  // A renamed workload or Service whose successor is skipped is all that keeps the application up.
  const successors = new Set(unlisted.filter(servesTraffic).map(({ id }) => scopeOf(id)));
  const mayBeMeant = (prune: Prune): boolean =>
    mayBeAny || sameNames.has(kindAndNameOf(prune)) || successors.has(scopeOf(prune.id));
  const liveCopyOf = async ({ id, key }: Change): Promise<Staying> => {
    const resource = inventory.entries.has(key) && catalog.discovery.find(id.group, id.kind);
    return { id, object: resource ? await live.read(id, resource).catch(ignoring(isRejection)) : undefined };
  };
  return keepInUse(
    prunes.map((prune) => (mayBeMeant(prune) ? keepForSkippedDocument(prune) : prune)),
    await Promise.all(unapplied.map(liveCopyOf)),
    context,
  );
}
