import { groupKindOf, groupOf, keyOf, type ObjectId } from '../model/identity.js';
import type { KubeObject } from '../model/object.js';
import type { BuiltInKinds, Crd } from './types.js';

export type GroupKind = Pick<ObjectId, 'group' | 'kind'>;

export const CRD = 'CustomResourceDefinition.apiextensions.k8s.io';
export const RBAC_GROUP = 'rbac.authorization.k8s.io';
export const ADMISSION_GROUP = 'admissionregistration.k8s.io';
export const BINDING_KINDS = [`RoleBinding.${RBAC_GROUP}`, `ClusterRoleBinding.${RBAC_GROUP}`] as const;
export const WEBHOOK_KINDS = [
  `MutatingWebhookConfiguration.${ADMISSION_GROUP}`,
  `ValidatingWebhookConfiguration.${ADMISSION_GROUP}`,
] as const;

/** The group of a CRD must hold a dot. Other groups that end in `k8s.io`, such as Gateway API, are custom. */
const BUILT_IN_GROUP =
  /^([a-z]*|(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage|storagemigration)\.k8s\.io)$/;

function groupIn(subject: GroupKind | KubeObject): string {
  return 'apiVersion' in subject ? groupOf(subject.apiVersion) : subject.group;
}

/** A kind is written with its group, as in `Deployment.apps`: Knative has a `Service` too. */
export function isKind<Kind extends keyof BuiltInKinds>(
  object: KubeObject | undefined,
  ...kinds: Kind[]
): object is BuiltInKinds[Kind];
export function isKind(subject: GroupKind | KubeObject, ...kinds: string[]): boolean;
export function isKind(subject: GroupKind | KubeObject | undefined, ...kinds: string[]): boolean {
  return subject !== undefined && kinds.includes(groupKindOf({ group: groupIn(subject), kind: subject.kind }));
}

export function isCustom(subject: GroupKind | KubeObject): boolean {
  return !BUILT_IN_GROUP.test(groupIn(subject));
}

/** Kinds whose deletion destroys data. */
export function holdsData(id: GroupKind): boolean {
  return isKind(id, 'Namespace', CRD, 'PersistentVolumeClaim', 'PersistentVolume');
}

/** A kind in a namespace: what one permission, and one list, covers. */
export function scopeOf(id: ObjectId): string {
  return `${groupKindOf(id)}/${id.namespace}`;
}

export function namespaceId(name: string): ObjectId {
  return { group: '', kind: 'Namespace', namespace: '', name };
}

export function namespaceKey(name: string): string {
  return keyOf(namespaceId(name));
}

export function kindDefinedBy({ spec }: Crd): GroupKind {
  return { group: spec?.group ?? '', kind: spec?.names?.kind ?? '' };
}
