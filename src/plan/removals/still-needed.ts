import { CRD, isKind, kindDefinedBy, namespaceKey } from '../../kube/kinds.js';
import { podDependenciesOf } from '../../kube/references.js';
import { groupKindOf, keyOf, nameOf } from '../../model/identity.js';
import type { KubeObject } from '../../model/object.js';
import type { Change, Removal } from '../change.js';
import type { PlanContext } from '../context.js';
import { readableDependenciesOf } from '../declaring/directives.js';
import { isAtStake, kept } from './leftovers.js';

/** An object that stays in the cluster, in the form that it will have there. */
export interface Staying {
  id: Change['id'];
  object: KubeObject | undefined;
}

/** Why each object is needed, by its key or, for a CRD, by its kind. The first reason stands. */
class Needs {
  private readonly reasons = new Map<string, string>();

  /** A Namespace or a CRD would take the object along. */
  addContainersOf(id: Change['id']): void {
    this.add(namespaceKey(id.namespace), `${nameOf(id)} lives in it`);
    this.add(groupKindOf(id), `${nameOf(id)} is of its kind`);
  }

  addAllOf({ id, object }: Staying): void {
    this.addContainersOf(id);
    if (!object) return;
    for (const key of podDependenciesOf(object).flatMap(({ key, optional }) => (optional ? [] : key)))
      this.add(key, `${nameOf(id)} still uses it`);
    for (const dependency of readableDependenciesOf(object)) this.add(keyOf(dependency), `${nameOf(id)} depends on it`);
  }

  add(key: string, reason: string): void {
    if (!this.reasons.has(key)) this.reasons.set(key, reason);
  }

  reasonToKeep({ key, live }: Removal): string | undefined {
    return this.reasons.get(isKind(live, CRD) ? groupKindOf(kindDefinedBy(live)) : key);
  }
}

/** Keeps the leftovers without which something that stays would break or vanish. `allow-delete` does not lift this. */
export function keepWhatIsNeeded(removals: Removal[], staying: Staying[], context: PlanContext): Removal[] {
  if (!removals.some(isAtStake)) return removals;
  const { destroying, inventory } = context;
  const [ofOurs, ofLetGo] = [new Needs(), new Needs()];
  for (const one of staying) ofOurs.addAllOf(one);
  if (!destroying) ofOurs.add(namespaceKey(inventory.address.namespace), 'the inventory lives in it');

  const decide = (removal: Removal): Removal => {
    if (!isAtStake(removal)) return removal;
    const reason = ofOurs.reasonToKeep(removal);
    if (reason) return kept(removal, destroying ? 'unmark' : 'stay', `It is kept, as ${reason}.`);
    // The next run knows nothing of what is let go, and would delete its Namespace or CRD if that stayed listed.
    const held = (destroying || !removal.guarded) && ofLetGo.reasonToKeep(removal);
    return held ? kept(removal, 'unmark', `It is let go, as ${held} and is let go too.`) : removal;
  };

  // Each object that is kept may need others in turn.
  let decided = removals;
  // A destroy is refused over a guarded object, so that one is no reason to keep another.
  let newlyKept = removals.filter(({ action, guarded }) => action === 'keep' && !(destroying && guarded));
  do {
    for (const { id, live, release } of newlyKept) {
      if (release === 'stay') ofOurs.addAllOf({ id, object: live });
      else ofLetGo.addContainersOf(id);
    }
    const before = decided;
    decided = before.map(decide);
    newlyKept = decided.filter((removal, index) => removal !== before[index]);
  } while (newlyKept.length > 0);
  return decided;
}
