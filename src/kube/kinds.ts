import { groupKindOf, groupOf, keyOf, type KubeObject, type ObjectId } from '../model/object.js';
import { itemsOf, type BuiltInKinds, type Crd } from './types.js';
import type * as Types from './types.js';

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

/** One kind in one version, as discovery lists it. */
export interface Resource<T extends KubeObject = KubeObject> {
  group: string;
  version: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  /** Such as `status` and `scale`. */
  subresources: string[];
  /** Never set: it gives the type of what the server returns. */
  readonly object?: T;
}

function builtIn<T extends KubeObject>(kind: string, plural: string, namespaced: boolean, group = ''): Resource<T> {
  return { group, version: 'v1', kind, plural, namespaced, subresources: [] };
}

// Kinds that kapply itself reads or writes. Every supported server has them, so they need no discovery.
export const CONFIG_MAPS = builtIn<Types.ConfigMap>('ConfigMap', 'configmaps', true);
export const SECRETS = builtIn('Secret', 'secrets', true);
export const SERVICE_ACCOUNTS = builtIn('ServiceAccount', 'serviceaccounts', true);
export const PODS = builtIn<Types.Pod>('Pod', 'pods', true);
export const EVENTS = builtIn<Types.CoreEvent>('Event', 'events', true);
export const PVCS = builtIn<Types.Pvc>('PersistentVolumeClaim', 'persistentvolumeclaims', true);
export const VOLUMES = builtIn('PersistentVolume', 'persistentvolumes', false);
export const NAMESPACES = builtIn('Namespace', 'namespaces', false);
export const NODES = builtIn<Types.KubeNode>('Node', 'nodes', false);
export const REPLICA_SETS = builtIn<Types.ReplicaSet>('ReplicaSet', 'replicasets', true, 'apps');
export const STATEFUL_SETS = builtIn<Types.StatefulSet>('StatefulSet', 'statefulsets', true, 'apps');
export const CONTROLLER_REVISIONS = builtIn('ControllerRevision', 'controllerrevisions', true, 'apps');
export const JOBS = builtIn<Types.Job>('Job', 'jobs', true, 'batch');
export const DEPLOYMENTS = builtIn<Types.Deployment>('Deployment', 'deployments', true, 'apps');
export const DAEMON_SETS = builtIn<Types.DaemonSet>('DaemonSet', 'daemonsets', true, 'apps');
export const STORAGE_CLASSES = builtIn<Types.StorageClass>('StorageClass', 'storageclasses', false, 'storage.k8s.io');
export const HPAS = builtIn<Types.Hpa>('HorizontalPodAutoscaler', 'horizontalpodautoscalers', true, 'autoscaling');
export const CRDS = builtIn<Crd>(
  'CustomResourceDefinition',
  'customresourcedefinitions',
  false,
  'apiextensions.k8s.io',
);
export const MUTATING_WEBHOOKS = builtIn<Types.WebhookConfiguration>(
  'MutatingWebhookConfiguration',
  'mutatingwebhookconfigurations',
  false,
  ADMISSION_GROUP,
);

/** One for each version that the CRD serves. */
export function resourcesDefinedBy(crd: Crd): Resource[] {
  return itemsOf(crd.spec?.versions)
    .filter(({ served }) => served !== false)
    .map(({ name, subresources }) => ({
      ...kindDefinedBy(crd),
      version: name ?? '',
      plural: crd.spec?.names?.plural ?? '',
      namespaced: crd.spec?.scope !== 'Cluster',
      subresources: Object.keys(subresources ?? {}),
    }));
}
