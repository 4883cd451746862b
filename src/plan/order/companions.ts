import { BINDING_KINDS, isKind } from '../../kube/kinds.js';
import { podTemplatesOf } from '../../kube/pods.js';
import { serviceAccountKeysOf } from '../../kube/references.js';
import { keyOf } from '../../model/identity.js';
import { recordAt, textAt } from '../../model/json.js';
import type { Apply } from '../change.js';

/**
 * The keys of what a workload needs to do its work but does not name, as those objects point to it: the bindings of
 * its account, and the Services that lead to its pods.
 */
export function companionsOf({ id, declared, wholeBody }: Apply, applies: Apply[]): string[] {
  return podTemplatesOf(wholeBody).flatMap(({ path, spec }) => {
    const name = textAt(spec, 'serviceAccountName') || textAt(spec, 'serviceAccount') || 'default';
    const account = keyOf({ group: '', kind: 'ServiceAccount', namespace: id.namespace, name });
    const grantsRights = (other: Apply): boolean =>
      isKind(other.id, ...BINDING_KINDS) && serviceAccountKeysOf(other.wholeBody).includes(account);

    const labels = recordAt(wholeBody, ...path.slice(0, -1), 'metadata', 'labels');
    const leadsHere = (other: Apply): boolean => {
      if (!isKind(other.id, 'Service') || other.id.namespace !== id.namespace) return false;
      const selector = Object.entries(recordAt(other.wholeBody, 'spec', 'selector'));
      return selector.length > 0 && selector.every(([key, value]) => labels[key] === value);
    };
    // Many charts give a hook the labels of the application, whose Service must not change before it.
    const isServed = !declared.directives.hook;
    return applies.filter((other) => grantsRights(other) || (isServed && leadsHere(other))).map(({ key }) => key);
  });
}
