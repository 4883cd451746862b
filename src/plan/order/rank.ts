import { CRD, isKind, RBAC_GROUP, type GroupKind } from '../../kube/kinds.js';
import { groupKindOf } from '../../model/identity.js';

/** The order of applying. Each rank starts when those before it have been applied. */
export const Rank = { foundation: 0, configuration: 1, workload: 2, admission: 3, admitted: 4 } as const;

/** The deletions that come before those of the ranks above, which then run backwards from 1. */
export const DeletionRank = { blockingWebhook: -2, custom: -1, definitionInUse: 0 } as const;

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

export function rankOf(id: GroupKind): number {
  if (isKind(id, 'Namespace', CRD)) return Rank.foundation;
  if (id.group === RBAC_GROUP || CONFIGURATION.has(groupKindOf(id))) return Rank.configuration;
  if (id.group === 'admissionregistration.k8s.io' || id.group === 'apiregistration.k8s.io') return Rank.admission;
  return Rank.workload;
}
