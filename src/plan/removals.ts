import { NAMESPACES } from '../cluster/resources.js';
import { ignoring } from '../cluster/api.js';
import { keyOf, matches } from '../model/identity.js';
import { Annotation } from '../model/marks.js';
import { annotationOf } from '../model/object.js';
import type { Apply, Change, Declared, Removal } from './change.js';
import type { PlanContext } from './context.js';
import type { Declarations } from './declare.js';
import { draftCreation } from './draft.js';
import { namespaceId } from './kinds.js';
import { checkRightToDelete, deletionOf, kept } from './leftovers.js';
import { causesOf, isMissingNamespace, isRefusal } from './refusals.js';
import { keepWhatIsNeeded } from './still-needed.js';
import { mayBeInstanceOf } from './values.js';

interface Staying {
  applies: Apply[];
  hooks: Declared[];
  declarations: Declarations;
}

/** A typing mistake in a name or a namespace makes the real object look like a leftover. */
function hasBrokenIdentity({ refusal }: Apply): boolean {
  if (!refusal) return false;
  return (
    isMissingNamespace(refusal) || causesOf(refusal).some(({ field = '' }) => /^metadata\.name(space)?$/.test(field))
  );
}

/** The Namespaces that `create-namespace` made for this inventory, if `allow-delete` selects them. */
async function createdNamespaces({ cluster, inventory, settings, namespace }: PlanContext): Promise<Removal[]> {
  const names = new Set([namespace, inventory.address.namespace]);
  const selected = [...names]
    .map(namespaceId)
    .filter((id) => !inventory.entries.has(keyOf(id)) && settings.allowDelete.some((one) => matches(one, id)));
  const found = await Promise.all(
    selected.map(async (id) => deletionOf(id, await cluster.get(NAMESPACES, id).catch(ignoring(403)), NAMESPACES)),
  );
  return found
    .filter(({ live }) => live && annotationOf(live, Annotation.createdFor) === inventory.id)
    .map((removal) => ({ ...removal, uncounted: true }));
}

/** What is live of a document that was rejected: its pods still need what they needed. */
async function withLiveCopy(change: Change, { catalog, inventory, live }: PlanContext): Promise<Change> {
  const resource = inventory.entries.has(change.key) && catalog.discovery.find(change.id.group, change.id.kind);
  if (!resource) return change;
  const copy = await live.read({ ...change, resource }).catch((error: unknown) => {
    if (!isRefusal(error)) throw error;
    return undefined;
  });
  return { ...change, live: copy };
}

/** Weighs the leftovers against all that stays. */
export async function settleRemovals(
  leftovers: Removal[],
  { applies, hooks, declarations }: Staying,
  context: PlanContext,
): Promise<{ removals: Removal[]; forgotten: string[] }> {
  const declared = [...applies, ...hooks.map((hook) => draftCreation(hook, context))];
  const declaredKeys = new Set([...declared, ...declarations.rejected].map(({ key }) => key));
  const declaredUids = new Set(applies.map(({ live }) => live?.metadata.uid ?? ''));
  const patterns = declared.map((apply) => apply.declared).filter(({ manifest }) => manifest.pending?.countUnknown);
  const isSpokenFor = (key: string): boolean =>
    declaredKeys.has(key) || patterns.some((pattern) => mayBeInstanceOf(pattern, key));
  // One object can be served under two groups.
  let removals = leftovers.filter(
    ({ key, live }) => !isSpokenFor(key) && !(live && declaredUids.has(live.metadata.uid ?? '?')),
  );
  const present = new Set(removals.map(({ key }) => key));
  const forgotten = [...context.inventory.entries.keys()].filter((key) => !present.has(key) && !isSpokenFor(key));

  if (context.destroying) removals.push(...(await createdNamespaces(context)));
  if (removals.length === 0) return { removals, forgotten };
  if (declarations.hasUnidentified || applies.some(hasBrokenIdentity)) {
    const reason = 'It is not pruned, as an invalid document could not be identified and may be this object.';
    removals = removals.map((removal) => (removal.release === 'drop' ? removal : kept(removal, 'stay', reason)));
  }
  const rejected = await Promise.all(declarations.rejected.map((change) => withLiveCopy(change, context)));
  removals = keepWhatIsNeeded(removals, [...declared, ...rejected], context);
  if (!context.willWrite) return { removals, forgotten };

  const barred = await checkRightToDelete(
    removals.filter(({ action }) => action === 'delete'),
    context,
  );
  return { removals: removals.map((removal) => barred.get(removal.key) ?? removal), forgotten };
}
