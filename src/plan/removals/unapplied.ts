import { ignoring, isNamespaceMissing, isRejection } from '../../kube/errors.js';
import { causesOf } from '../../kube/invalid.js';
import { isKind, scopeOf } from '../../kube/kinds.js';
import { groupKindOf } from '../../model/identity.js';
import type { Apply, Change, Removal } from '../change.js';
import type { PlanContext } from '../context.js';
import { isAtStake, kept } from './leftovers.js';
import { keepWhatIsNeeded, type Staying } from './still-needed.js';

/** Keeps the chosen leftovers for a later prune, as a document that is skipped may have meant them. */
export function spareMistaken(removals: Removal[], mayBeMeant: (removal: Removal) => boolean = () => true): Removal[] {
  const reason = 'It is not pruned, as a document that is skipped may be this object, or its successor.';
  return removals.map((removal) =>
    removal.release !== 'drop' && mayBeMeant(removal) ? kept(removal, 'stay', reason) : removal,
  );
}

function hasBrokenIdentity(change: Change | Apply): boolean {
  const refusal = 'refusal' in change && change.refusal;
  if (!refusal) return false;
  return (
    causesOf(refusal).some(({ field = '' }) => /^metadata\.name(space)?$/.test(field)) || isNamespaceMissing(refusal)
  );
}

function kindAndNameOf({ id }: Change): string {
  return `${groupKindOf(id)}/${id.name}`;
}

function servesTraffic({ id }: Change): boolean {
  return isKind(id, 'Service', 'Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps', 'Ingress.networking.k8s.io');
}

async function liveCopyOf(change: Change, { catalog, inventory, live }: PlanContext): Promise<Staying> {
  const { id, key } = change;
  const resource = inventory.entries.has(key) && catalog.discovery.find(id.group, id.kind);
  return { id, object: resource ? await live.read({ id, key, resource }).catch(ignoring(isRejection)) : undefined };
}

/**
 * Keeps the leftovers that invalid and skipped objects have a claim to: what their live copies still need, and what a
 * typing mistake in a name or a namespace has made look like a leftover.
 */
export async function spareForUnapplied(
  removals: Removal[],
  unapplied: Change[],
  context: PlanContext,
): Promise<Removal[]> {
  if (unapplied.length === 0 || !removals.some(isAtStake)) return removals;
  const strangers = unapplied.filter(({ key, status }) => status === 'invalid' && !context.inventory.entries.has(key));
  const mayBeAny = strangers.some(hasBrokenIdentity);
  const namesakes = new Set(strangers.map(kindAndNameOf));
  // A renamed workload or Service whose successor is skipped is all that keeps the application up.
  const successors = new Set(
    unapplied
      .filter((change) => servesTraffic(change) && !context.inventory.entries.has(change.key))
      .map(({ id }) => scopeOf(id)),
  );
  return keepWhatIsNeeded(
    spareMistaken(
      removals,
      (removal) => mayBeAny || namesakes.has(kindAndNameOf(removal)) || successors.has(scopeOf(removal.id)),
    ),
    await Promise.all(unapplied.map((change) => liveCopyOf(change, context))),
    context,
  );
}
