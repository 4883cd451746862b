import type { KubeObject } from '../model/object.js';
import { ADMISSION_GROUP, kindDefinedBy } from './kinds.js';
import {
  itemsOf,
  type ConfigMap,
  type CoreEvent,
  type Crd,
  type Hpa,
  type KubeNode,
  type Pod,
  type Pvc,
  type ReplicaSet,
  type StatefulSet,
  type StorageClass,
  type WebhookConfiguration,
} from './types.js';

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
export const CONFIG_MAPS = builtIn<ConfigMap>('ConfigMap', 'configmaps', true);
export const SECRETS = builtIn('Secret', 'secrets', true);
export const PODS = builtIn<Pod>('Pod', 'pods', true);
export const EVENTS = builtIn<CoreEvent>('Event', 'events', true);
export const PVCS = builtIn<Pvc>('PersistentVolumeClaim', 'persistentvolumeclaims', true);
export const VOLUMES = builtIn('PersistentVolume', 'persistentvolumes', false);
export const NAMESPACES = builtIn('Namespace', 'namespaces', false);
export const NODES = builtIn<KubeNode>('Node', 'nodes', false);
export const REPLICA_SETS = builtIn<ReplicaSet>('ReplicaSet', 'replicasets', true, 'apps');
export const STATEFUL_SETS = builtIn<StatefulSet>('StatefulSet', 'statefulsets', true, 'apps');
export const STORAGE_CLASSES = builtIn<StorageClass>('StorageClass', 'storageclasses', false, 'storage.k8s.io');
export const HPAS = builtIn<Hpa>('HorizontalPodAutoscaler', 'horizontalpodautoscalers', true, 'autoscaling');
export const CRDS = builtIn<Crd>(
  'CustomResourceDefinition',
  'customresourcedefinitions',
  false,
  'apiextensions.k8s.io',
);
export const MUTATING_WEBHOOKS = builtIn<WebhookConfiguration>(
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
