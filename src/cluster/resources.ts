import type { Resource } from './api.js';

function builtIn(group: string, kind: string, plural: string, namespaced: boolean): Resource {
  return { group, version: 'v1', kind, plural, namespaced, subresources: [] };
}

/** Kinds that kapply itself reads or writes. Every supported server has them, so they need no discovery. */
export const CONFIG_MAPS = builtIn('', 'ConfigMap', 'configmaps', true);
export const SECRETS = builtIn('', 'Secret', 'secrets', true);
export const PODS = builtIn('', 'Pod', 'pods', true);
export const EVENTS = builtIn('', 'Event', 'events', true);
export const CLAIMS = builtIn('', 'PersistentVolumeClaim', 'persistentvolumeclaims', true);
export const VOLUMES = builtIn('', 'PersistentVolume', 'persistentvolumes', false);
export const NAMESPACES = builtIn('', 'Namespace', 'namespaces', false);
export const NODES = builtIn('', 'Node', 'nodes', false);
export const REPLICA_SETS = builtIn('apps', 'ReplicaSet', 'replicasets', true);
export const STORAGE_CLASSES = builtIn('storage.k8s.io', 'StorageClass', 'storageclasses', false);
export const AUTOSCALERS = builtIn('autoscaling', 'HorizontalPodAutoscaler', 'horizontalpodautoscalers', true);
export const CRDS = builtIn('apiextensions.k8s.io', 'CustomResourceDefinition', 'customresourcedefinitions', false);
export const MUTATING_WEBHOOKS = builtIn(
  'admissionregistration.k8s.io',
  'MutatingWebhookConfiguration',
  'mutatingwebhookconfigurations',
  false,
);
