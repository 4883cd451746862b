import { groupKindOf, keyOf, nameOf } from '../model/identity.js';
import type { KubeObject } from '../model/object.js';
import { kindDefinedBy } from './catalog.js';
import { isPlanned, type Apply, type Change, type Removal } from './change.js';
import type { PlanContext } from './context.js';
import { readableDependenciesOf } from './directives.js';
import { CRD, isKind, namespaceKey } from './kinds.js';
import { kept } from './leftovers.js';
import { podNeedsOf } from './references.js';

/** Who needs what, among the objects that stay in the cluster. */
class Needs {
  private readonly reasons = new Map<string, string>();

  /** A Namespace or a CRD would take the object along. */
  addContainers({ id }: Change): void {
    this.add(namespaceKey(id.namespace), `${nameOf(id)} lives in it`);
    this.add(groupKindOf(id), `${nameOf(id)} is of its kind`);
  }

  addUses({ id }: Change, object: KubeObject | undefined): void {
    if (!object) return;
    for (const key of podNeedsOf(object)) this.add(key, `${nameOf(id)} still uses it`);
    for (const dependency of readableDependenciesOf(object)) this.add(keyOf(dependency), `${nameOf(id)} depends on it`);
  }

  add(key: string, reason: string): void {
    if (!this.reasons.has(key)) this.reasons.set(key, reason);
  }

  reasonToKeep({ id, key, live }: Removal): string | undefined {
    return this.reasons.get(live && isKind(id, CRD) ? kindDefinedBy(live) : key);
  }
}

/** Keeps the leftovers without which something that stays would break or vanish. `allow-delete` does not lift this. */
export function keepWhatIsNeeded(removals: Removal[], staying: (Apply | Change)[], context: PlanContext): Removal[] {
  if (!removals.some(({ action, guarded }) => action === 'delete' || guarded)) return removals;
  const { destroying, inventory } = context;
  const needs = new Needs();
  for (const change of staying) {
    needs.addContainers(change);
    needs.addUses(change, 'declared' in change ? change.wholeBody : undefined);
    if (!isPlanned(change)) needs.addUses(change, change.live);
  }
  if (!destroying) needs.add(namespaceKey(inventory.address.namespace), 'the inventory lives in it');

  let decided = removals;
  for (
    let newlyKept = removals.filter(({ action }) => action === 'keep'), first = true;
    first || newlyKept.length > 0;
    first = false
  ) {
    for (const removal of newlyKept) {
      // A destroy is refused over a guarded object, so that one is no reason to keep another.
      if (destroying && removal.guarded) continue;
      needs.addContainers(removal);
      if (removal.release === 'stay') needs.addUses(removal, removal.live);
    }
    newlyKept = [];
    decided = decided.map((removal) => {
      const reason = (removal.action === 'delete' || removal.guarded) && needs.reasonToKeep(removal);
      if (!reason) return removal;
      const keeper = { ...kept(removal, destroying ? 'unmark' : 'stay', `It is kept, as ${reason}.`), guarded: false };
      newlyKept.push(keeper);
      return keeper;
    });
  }
  return decided;
}
