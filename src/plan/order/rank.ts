import { ADMISSION_GROUP, CRD, isCustom, isKind, RBAC_GROUP, type GroupKind } from '../../kube/kinds.js';

/** The order of applying. Each rank starts when those before it have been applied. */
export const Rank = { definitions: 0, configuration: 1, workload: 2, admission: 3, admitted: 4 } as const;

/** The deletions that come before those of the ranks above, which then run backwards from 1. */
export const DeletionRank = { beforeApply: -3, blockingWebhook: -2, custom: -1, crdInUse: 0 } as const;

const CONFIGURATION = [
  ...['ConfigMap', 'Secret', 'ServiceAccount', 'Service', 'ResourceQuota', 'LimitRange'],
  ...['PersistentVolume', 'PersistentVolumeClaim', 'StorageClass.storage.k8s.io'],
  ...['PriorityClass.scheduling.k8s.io', 'RuntimeClass.node.k8s.io'],
  ...['IngressClass.networking.k8s.io', 'NetworkPolicy.networking.k8s.io'],
];

export function rankOf(id: GroupKind): number {
  if (isKind(id, 'Namespace', CRD)) return Rank.definitions;
  if (id.group === RBAC_GROUP || isKind(id, ...CONFIGURATION)) return Rank.configuration;
  return id.group === ADMISSION_GROUP || id.group === 'apiregistration.k8s.io' ? Rank.admission : Rank.workload;
}

/** Custom resources go first, while their operator, its permissions and its webhooks still work. */
export function deletionRankOf(id: GroupKind): number {
  return isCustom(id) ? DeletionRank.custom : Rank.admitted - rankOf(id);
}
