import { isCustom } from '../kube/kinds.js';
import type { BuiltInKinds } from '../kube/types.js';
import { groupKindOf, idOf, type KubeObject } from '../model/object.js';
import type { HealthCheck } from '../model/settings.js';
import { namesGeneration } from './custom/condition-holders.js';
import { generalHealth } from './custom/general.js';
import { compileHealthChecks } from './custom/health-checks.js';
import { popularHealth } from './custom/popular.js';
import { progressing, ready, UNOBSERVED, type Assess, type Health } from './health.js';
import { apiServiceHealth, crdHealth } from './kinds/api-extensions.js';
import { minimumAvailabilityOf } from './kinds/availability.js';
import { daemonSetHealth } from './kinds/daemon-set.js';
import { deploymentHealth } from './kinds/deployment.js';
import { hpaHealth } from './kinds/hpa.js';
import { jobHealth } from './kinds/job.js';
import { loadBalancerHealth, serviceHealth } from './kinds/networking.js';
import { podHealth } from './kinds/pod.js';
import { replicaSetHealth } from './kinds/replicas.js';
import { statefulSetHealth } from './kinds/stateful-set.js';
import { pvcHealth, volumeHealth } from './kinds/storage.js';
import { argoRolloutHealth } from './progressive/argo-rollout.js';
import { CANARY, ROLLOUT } from './progressive/controllers.js';
import { canaryHealth } from './progressive/flagger-canary.js';
import { isBehind } from './status.js';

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
/** Custom resources whose controllers' states are known in full. */
const PROGRESSIVE_RULES = new Map([
  [ROLLOUT, argoRolloutHealth],
  [CANARY, canaryHealth],
]);

/** Undefined for a custom resource. A built-in kind that has no rule is ready. */
export function builtInHealth(object: KubeObject): Health | undefined {
  return isCustom(object) ? undefined : (RULE_BY_KIND.get(groupKindOf(idOf(object)))?.(object) ?? ready());
}

function customHealth(object: KubeObject, rule: (object: KubeObject) => Health | undefined): Health {
  const health = isBehind(object) ? UNOBSERVED : (rule(object) ?? generalHealth(object));
  return { ...health, undated: object.status !== undefined && !namesGeneration(object) };
}

/** The user's checks come first, then the rules for built-in kinds, those for popular ones, and the general ones. */
export async function loadHealthRules(checks: HealthCheck[]): Promise<Assess> {
  const checkFor = await compileHealthChecks(checks);
  return (object, { isRolledOut } = {}) => {
    const check = checkFor(object);
    const rule = PROGRESSIVE_RULES.get(groupKindOf(idOf(object))) ?? popularHealth;
    const health = check
      ? { ...customHealth(object, check), byUsersCheck: true }
      : (builtInHealth(object) ?? customHealth(object, rule));
    // A Job that has ended keeps its outcome while it is being removed.
    const hasEnded = health.final || (health.state === 'ready' && object.kind === 'Job');
    if (object.metadata.deletionTimestamp && !hasEnded) return progressing('It is being deleted.');
    return isRolledOut && !check && health.state !== 'ready' ? (minimumAvailabilityOf(object) ?? health) : health;
  };
}
