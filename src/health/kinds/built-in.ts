import { isCustom } from '../../kube/kinds.js';
import type { BuiltInKinds } from '../../kube/types.js';
import { groupKindOf, idOf } from '../../model/identity.js';
import type { KubeObject } from '../../model/object.js';
import { ready, type Assess, type Health } from '../health.js';
import { apiServiceHealth, crdHealth } from './api-extensions.js';
import { daemonSetHealth } from './daemon-set.js';
import { deploymentHealth } from './deployment.js';
import { hpaHealth } from './hpa.js';
import { jobHealth } from './job.js';
import { loadBalancerHealth, serviceHealth } from './networking.js';
import { podHealth } from './pod.js';
import { replicaSetHealth } from './replicas.js';
import { statefulSetHealth } from './stateful-set.js';
import { pvcHealth, volumeHealth } from './storage.js';

const RULES: { [Kind in keyof BuiltInKinds]?: (object: BuiltInKinds[Kind]) => Health } = {
  'Deployment.apps': deploymentHealth,
  'StatefulSet.apps': statefulSetHealth,
  'DaemonSet.apps': daemonSetHealth,
  'ReplicaSet.apps': replicaSetHealth,
  ReplicationController: replicaSetHealth,
  'Job.batch': jobHealth,
  Pod: podHealth,
  Service: serviceHealth,
  'Ingress.networking.k8s.io': loadBalancerHealth,
  PersistentVolumeClaim: pvcHealth,
  PersistentVolume: volumeHealth,
  'CustomResourceDefinition.apiextensions.k8s.io': crdHealth,
  'APIService.apiregistration.k8s.io': apiServiceHealth,
  'HorizontalPodAutoscaler.autoscaling': hpaHealth,
};
const RULE_BY_KIND = new Map(Object.entries(RULES)) as Map<string, Assess>;

/** Undefined for a custom resource. A built-in kind that has no rule is ready. */
export function builtInHealth(object: KubeObject): Health | undefined {
  return isCustom(object) ? undefined : (RULE_BY_KIND.get(groupKindOf(idOf(object)))?.(object) ?? ready());
}
