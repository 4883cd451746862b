// Which of the planned deletions a pod can need, and by naming what.
import { BINDING_KINDS, isKind, namespaceKey } from '../../kube/kinds.js';
import { roleKeyOf, serviceAccountKeysOf } from '../../kube/references.js';
import { matchesAny, type ObjectId } from '../../model/object.js';
import type { Apply, Deletion } from '../change.js';
import type { Policy } from '../policy.js';
import { usesOf, type Use } from './running.js';

const NAMED_BY_PODS = [
  'ConfigMap',
  'Secret',
  'ServiceAccount',
  'PersistentVolumeClaim',
  'PriorityClass.scheduling.k8s.io',
];

export function isGuardedByPods(id: ObjectId, { prune, isEphemeral, isDestroy, allowDelete }: Policy): boolean {
  return prune && !isEphemeral && isKind(id, ...NAMED_BY_PODS) && !(isDestroy && matchesAny(allowDelete, id));
}

export class PodNeeds {
  /** By the key of each deletion, the keys that a pod which needs it would name. */
  private readonly named: Map<string, string[]>;
  /** Removing an object that a manifest still names as optional is meant to take effect on its pods. */
  private readonly stillNamed: Set<string>;

  constructor(deletions: Deletion[], applies: readonly Apply[], policy: Policy) {
    const deleted = new Set(deletions.map(({ key }) => key));
    // The pods of a Namespace that is deleted go with it, whatever they use.
    const guarded = deletions.filter(
      ({ id }) => isGuardedByPods(id, policy) && !deleted.has(namespaceKey(id.namespace)),
    );
    const named = (this.named = new Map(guarded.map(({ key }) => [key, [key]])));
    // The bindings and roles that leave with a ServiceAccount stay as long as it does.
    for (const { key, live } of policy.isDestroy ? [] : deletions) {
      const accounts = isKind(live, ...BINDING_KINDS) ? serviceAccountKeysOf(live).filter((one) => named.has(one)) : [];
      for (const granting of accounts.length > 0 ? [key, roleKeyOf(live)] : [])
        named.set(granting, [...(named.get(granting) ?? []), ...accounts]);
    }
    const templates = named.size > 0 ? applies.map(({ wholeBody }) => wholeBody) : [];
    this.stillNamed = new Set(templates.flatMap(usesOf).map(({ key }) => key));
  }

  has({ key, cause }: Deletion): boolean {
    return cause === 'prune' && this.named.has(key);
  }

  /** Those of the uses, which are by key, that the deletion would break. */
  brokenBy({ key }: Deletion, uses: ReadonlyMap<string, Use[]>): Use[] {
    const all = this.named.get(key)?.flatMap((named) => uses.get(named) ?? []) ?? [];
    return all.filter((use) => !(use.optional && this.stillNamed.has(use.key)));
  }
}
