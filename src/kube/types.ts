// The built-in kinds that kapply reads. Only the client's types are used, as its classes drop unknown fields.
import type * as k8s from '@kubernetes/client-node';
import { isRecord } from '../model/json.js';
import type { KubeObject, Plain } from '../model/object.js';

type Typed<Model> = KubeObject & Plain<Omit<Model, 'apiVersion' | 'kind' | 'metadata'>>;

export type ApiService = Typed<k8s.V1APIService>;
export type ClusterRole = Typed<k8s.V1ClusterRole>;
export type ConfigMap = Typed<k8s.V1ConfigMap>;
export type CoreEvent = Typed<k8s.CoreV1Event>;
export type Crd = Typed<k8s.V1CustomResourceDefinition>;
export type DaemonSet = Typed<k8s.V1DaemonSet>;
export type Deployment = Typed<k8s.V1Deployment>;
export type Hpa = Typed<k8s.V2HorizontalPodAutoscaler>;
export type Ingress = Typed<k8s.V1Ingress>;
export type Job = Typed<k8s.V1Job>;
export type KubeNode = Typed<k8s.V1Node>;
export type Namespace = Typed<k8s.V1Namespace>;
export type NetworkPolicy = Typed<k8s.V1NetworkPolicy>;
export type PersistentVolume = Typed<k8s.V1PersistentVolume>;
export type Pod = Typed<k8s.V1Pod>;
export type Pvc = Typed<k8s.V1PersistentVolumeClaim>;
export type ReplicaSet = Typed<k8s.V1ReplicaSet>;
export type ReplicationController = Typed<k8s.V1ReplicationController>;
export type RoleBinding = Typed<k8s.V1RoleBinding>;
export type Service = Typed<k8s.V1Service>;
export type StatefulSet = Typed<k8s.V1StatefulSet>;
export type StorageClass = Typed<k8s.V1StorageClass>;
export type WebhookConfiguration = Typed<k8s.V1ValidatingWebhookConfiguration>;

export type Container = Plain<k8s.V1Container>;
export type ContainerStatus = Plain<k8s.V1ContainerStatus>;
export type NodeRequirement = Plain<k8s.V1NodeSelectorRequirement>;
export type PodSpec = Plain<k8s.V1PodSpec>;
export type Probe = Plain<k8s.V1Probe>;
export type StatusCause = k8s.V1StatusCause;
export type Taint = Plain<k8s.V1Taint>;
export type Termination = Plain<k8s.V1ContainerStateTerminated>;
export type Toleration = Plain<k8s.V1Toleration>;

export type Replicated = Deployment | StatefulSet | ReplicaSet | ReplicationController;
export type PodOwner = Replicated | DaemonSet | Job;

/** By kind and group, as kubectl writes them. */
export interface BuiltInKinds {
  'APIService.apiregistration.k8s.io': ApiService;
  'ClusterRole.rbac.authorization.k8s.io': ClusterRole;
  'ClusterRoleBinding.rbac.authorization.k8s.io': RoleBinding;
  ConfigMap: ConfigMap;
  'CronJob.batch': Typed<k8s.V1CronJob>;
  'CustomResourceDefinition.apiextensions.k8s.io': Crd;
  'DaemonSet.apps': DaemonSet;
  'Deployment.apps': Deployment;
  'HorizontalPodAutoscaler.autoscaling': Hpa;
  'Ingress.networking.k8s.io': Ingress;
  'Job.batch': Job;
  'MutatingWebhookConfiguration.admissionregistration.k8s.io': WebhookConfiguration;
  Namespace: Namespace;
  'NetworkPolicy.networking.k8s.io': NetworkPolicy;
  PersistentVolume: PersistentVolume;
  PersistentVolumeClaim: Pvc;
  Pod: Pod;
  'ReplicaSet.apps': ReplicaSet;
  ReplicationController: ReplicationController;
  'RoleBinding.rbac.authorization.k8s.io': RoleBinding;
  Service: Service;
  'StatefulSet.apps': StatefulSet;
  'ValidatingWebhookConfiguration.admissionregistration.k8s.io': WebhookConfiguration;
}

/** The records in a list. A manifest that the server has not validated yet may hold anything in its place. */
export function itemsOf<Item extends object>(list: Item[] | undefined): Item[] {
  return Array.isArray(list) ? list.filter(isRecord) : [];
}

// The same care for a map, a string and a number.

export function recordOf<Value>(map: Record<string, Value> | undefined): Record<string, Value> {
  return isRecord(map) ? map : {};
}

export function stringOf(value: string | undefined): string | undefined {
  return typeof value === 'string' ? value : undefined;
}

export function numberOf(value: number | undefined): number | undefined {
  return typeof value === 'number' ? value : undefined;
}
