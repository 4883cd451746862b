import { ignoring } from '../../kube/errors.js';
import { namespaceId } from '../../kube/kinds.js';
import { NAMESPACES } from '../../kube/resources.js';
import { Annotation } from '../../model/annotations.js';
import { keyOf, matches } from '../../model/identity.js';
import { annotationOf } from '../../model/object.js';
import { draftCreation } from '../applies/draft.js';
import { mayBeInstanceOf } from '../applies/values.js';
import type { Apply, Declared, Removal } from '../change.js';
import type { PlanContext } from '../context.js';
import type { Declarations } from '../declaring/declare.js';
import { deletionOf } from './leftovers.js';
import { keepWhatIsNeeded } from './still-needed.js';
import { spareMistaken } from './unapplied.js';

interface Wanted {
  applies: Apply[];
  hooks: Declared[];
  declarations: Declarations;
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
    .filter(({ live }) => !live?.metadata.deletionTimestamp)
    .map((removal) => ({ ...removal, uncounted: true }));
}

/** Weighs the leftovers against all that is declared. */
export async function settleRemovals(
  leftovers: Removal[],
  { applies, hooks, declarations }: Wanted,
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
  if (declarations.hasUnidentified) removals = spareMistaken(removals);
  const staying = declared.map(({ id, wholeBody }) => ({ id, object: wholeBody }));
  return { removals: keepWhatIsNeeded(removals, staying, context), forgotten };
}
