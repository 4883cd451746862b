// How objects name each other. Each function gives keys, as `keyOf` writes them.
import { isList, textAt } from '../model/json.js';
import { isSecret, keyOf, type KubeObject, type ObjectId } from '../model/object.js';
import { isKind, RBAC_GROUP, WEBHOOK_KINDS, type Resource } from './kinds.js';
import { podTemplatesOf, referencesOf } from './pods.js';
import { itemsOf, type RoleBinding, type WebhookConfiguration } from './types.js';

export function serviceAccountKey(namespace = '', name = ''): string {
  return keyOf({ group: '', kind: 'ServiceAccount', namespace, name });
}

export function roleKeyOf({ metadata, roleRef }: RoleBinding): string {
  const { kind = '', name = '' } = roleRef ?? {};
  return keyOf({ group: RBAC_GROUP, kind, namespace: (kind === 'Role' && metadata.namespace) || '', name });
}

export function serviceAccountKeysOf({ metadata, subjects }: RoleBinding): string[] {
  return itemsOf(subjects)
    .filter(({ kind }) => kind === 'ServiceAccount')
    .map(({ namespace, name }) => serviceAccountKey(namespace ?? metadata.namespace, name));
}

/**
 * The ServiceAccount whose token this Secret holds. Kubernetes deletes the Secret whenever that is absent:
 * https://github.com/kubernetes/kubernetes/blob/master/pkg/controller/serviceaccount/tokens_controller.go
 */
export function tokenOwnerOf(object: KubeObject): ObjectId | undefined {
  const name = textAt(object, 'metadata', 'annotations', 'kubernetes.io/service-account.name');
  if (!name || !isSecret(object) || object.type !== 'kubernetes.io/service-account-token') return undefined;
  return { group: '', kind: 'ServiceAccount', namespace: object.metadata.namespace ?? '', name };
}

/** What the object's pods use. They start without what is `optional`. */
export function podDependenciesOf(object: KubeObject): { key: string; optional: boolean }[] {
  const namespace = object.metadata.namespace ?? '';
  return podTemplatesOf(object).flatMap(({ spec }) => {
    const used = referencesOf(spec).map((reference) => ({ ...reference, group: '', namespace }));
    const name = spec.priorityClassName;
    const priority = name
      ? [{ group: 'scheduling.k8s.io', kind: 'PriorityClass', namespace: '', name, optional: false }]
      : [];
    return [...used, ...priority].map((one) => ({ key: keyOf(one), optional: one.optional }));
  });
}

/** None, unless the object is a webhook configuration. */
export function webhookNamesOf(object: KubeObject | undefined): string[] {
  return isKind(object, ...WEBHOOK_KINDS) ? itemsOf(object.webhooks).map(({ name = '' }) => name) : [];
}

/** Whether any rule of the configuration names the resource. Selectors and conditions may still exempt an object. */
export function mayIntercept({ webhooks }: WebhookConfiguration, { group, plural }: Resource): boolean {
  const has = (list: string[] | undefined, ...wanted: string[]): boolean =>
    isList(list) && list.some((value) => value === '*' || wanted.includes(value));
  return itemsOf(webhooks)
    .flatMap(({ rules }) => itemsOf(rules))
    .some(({ apiGroups, resources }) => has(apiGroups, group) && has(resources, plural, '*/*', `${plural}/*`));
}
