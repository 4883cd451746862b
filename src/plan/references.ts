import { keyOf, type ObjectId } from '../model/identity.js';
import { listAt, textAt } from '../model/json.js';
import type { KubeObject } from '../model/object.js';
import { podSpecsOf, referencesOf } from '../model/pods.js';
import { RBAC_GROUP } from './kinds.js';

export function isBinding({ group, kind }: ObjectId): boolean {
  return group === RBAC_GROUP && kind.endsWith('Binding');
}

export function roleKeyOf(binding: KubeObject): string {
  const kind = textAt(binding, 'roleRef', 'kind') ?? '';
  const namespace = kind === 'Role' ? (binding.metadata.namespace ?? '') : '';
  return keyOf({ group: RBAC_GROUP, kind, namespace, name: textAt(binding, 'roleRef', 'name') ?? '' });
}

export function serviceAccountKeysOf(binding: KubeObject): string[] {
  return listAt(binding, 'subjects')
    .filter((subject) => textAt(subject, 'kind') === 'ServiceAccount')
    .map((subject) => {
      const namespace = textAt(subject, 'namespace') ?? binding.metadata.namespace ?? '';
      return keyOf({ group: '', kind: 'ServiceAccount', namespace, name: textAt(subject, 'name') ?? '' });
    });
}

/** The keys of the objects without which the object's pods cannot start or, with `optional`, that they use at all. */
export function podNeedsOf(object: KubeObject, optional = false): string[] {
  const namespace = object.metadata.namespace ?? '';
  return podSpecsOf(object).flatMap(({ spec }) => {
    const used = referencesOf(spec).filter((reference) => optional || !reference.optional);
    const priority = textAt(spec, 'priorityClassName');
    return [
      ...used.map(({ kind, name }) => keyOf({ group: '', kind, namespace, name })),
      ...(priority
        ? [keyOf({ group: 'scheduling.k8s.io', kind: 'PriorityClass', namespace: '', name: priority })]
        : []),
    ];
  });
}
