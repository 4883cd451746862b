import { groupKindOf, keyOf, type ObjectId } from '../model/identity.js';

type GroupKind = Pick<ObjectId, 'group' | 'kind'>;

/** The order of applying. Each rank starts when those before it have been applied. */
export const Rank = { foundation: 0, configuration: 1, workload: 2, admission: 3, admitted: 4 } as const;

/** The deletions that come before those of the ranks above, which then run backwards from 1. */
export const DeletionRank = { blockingWebhook: -2, custom: -1, definitionInUse: 0 } as const;

export const CRD = 'CustomResourceDefinition.apiextensions.k8s.io';
export const RBAC_GROUP = 'rbac.authorization.k8s.io';

const CONFIGURATION = new Set([
  'ConfigMap',
  'Secret',
  'ServiceAccount',
  'Service',
  'ResourceQuota',
  'LimitRange',
  'PersistentVolume',
  'PersistentVolumeClaim',
  'StorageClass.storage.k8s.io',
  'PriorityClass.scheduling.k8s.io',
  'RuntimeClass.node.k8s.io',
  'IngressClass.networking.k8s.io',
  'NetworkPolicy.networking.k8s.io',
]);

const BUILT_IN_GROUP =
  /^([a-z]*|(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage|storagemigration)\.k8s\.io)$/;

export function isKind(id: GroupKind, ...groupKinds: string[]): boolean {
  return groupKinds.includes(groupKindOf(id));
}

export function isCustom({ group }: GroupKind): boolean {
  return !BUILT_IN_GROUP.test(group);
}

export function rankOf(id: GroupKind): number {
  if (isKind(id, 'Namespace', CRD)) return Rank.foundation;
  if (id.group === RBAC_GROUP || CONFIGURATION.has(groupKindOf(id))) return Rank.configuration;
  if (id.group === 'admissionregistration.k8s.io' || id.group === 'apiregistration.k8s.io') return Rank.admission;
  return Rank.workload;
}

/** Kinds whose deletion destroys data. */
export function holdsData(id: GroupKind): boolean {
  return isKind(id, 'Namespace', CRD, 'PersistentVolumeClaim', 'PersistentVolume');
}

/** A kind in a namespace: what one right, and one list, covers. */
export function scopeOf(id: ObjectId): string {
  return `${groupKindOf(id)}/${id.namespace}`;
}

export function namespaceId(name: string): ObjectId {
  return { group: '', kind: 'Namespace', namespace: '', name };
}

export function namespaceKey(name: string): string {
  return keyOf(namespaceId(name));
}
