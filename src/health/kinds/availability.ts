// Once its rollout has finished, a workload gains and loses pods for reasons that are not the deploy's.
import { isKind } from '../../kube/kinds.js';
import { isReplicated } from '../../kube/pods.js';
import { hasOldPods, maxUnavailableOf } from '../../kube/rollout.js';
import type { KubeObject } from '../../model/object.js';
import { counted } from '../../model/text.js';
import { ready, type Health } from '../health.js';
import { promotedRolloutHealth } from '../progressive/argo-rollout.js';
import { ROLLOUT } from '../progressive/controllers.js';
import { isObserved } from '../status.js';
import { isScaledToZero, replicasOf } from './replicas.js';

function podCountsOf(object: KubeObject): { wanted: number; available: number } | undefined {
  if (isKind(object, 'DaemonSet.apps'))
    return { wanted: object.status?.desiredNumberScheduled ?? 0, available: object.status?.numberAvailable ?? 0 };
  return isReplicated(object)
    ? { wanted: replicasOf(object), available: object.status?.availableReplicas ?? 0 }
    : undefined;
}

/** Ready if no more pods are missing than a rolling update may take down, and one is left. Else undefined. */
export function minimumAvailabilityOf(object: KubeObject): Health | undefined {
  if (isKind(object, ROLLOUT)) return promotedRolloutHealth(object);
  if (isReplicated(object) && isScaledToZero(object)) return ready();
  const counts = podCountsOf(object);
  if (!counts || !isObserved(object) || hasOldPods(object)) return undefined;
  const { wanted, available } = counts;
  if (available < Math.max(Math.min(1, wanted), wanted - maxUnavailableOf(object, wanted))) return undefined;
  return ready(available < wanted ? `Available, with ${available} of ${counted(wanted, 'pod')} ready.` : '');
}
