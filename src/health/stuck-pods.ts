import type { Cluster } from '../cluster/api.js';
import { ignoring } from '../kube/errors.js';
import { isKind, PODS } from '../kube/kinds.js';
import { updatesOnDelete } from '../kube/pods.js';
import { partitionOf } from '../kube/rollout.js';
import { podQueryOf } from '../kube/selectors.js';
import type { Pod, StatefulSet } from '../kube/types.js';
import { controllerOf, type KubeObject } from '../model/object.js';
import { isPodReady } from './pod-failure.js';

export function isOutdated(statefulSet: StatefulSet, pod: Pod): boolean {
  return pod.metadata.labels?.['controller-revision-hash'] !== statefulSet.status?.updateRevision;
}

function updatesInOrder(statefulSet: StatefulSet): boolean {
  return !updatesOnDelete(statefulSet) && statefulSet.spec?.podManagementPolicy !== 'Parallel';
}

/**
 * With `OrderedReady`, the controller waits for every pod to be ready first, even the one that it should replace:
 * https://github.com/kubernetes/kubernetes/issues/67250
 */
export function blocksUpdate(statefulSet: StatefulSet, pod: Pod): boolean {
  const first = statefulSet.spec?.ordinals?.start ?? 0;
  const ordinal = Number(pod.metadata.name.split('-').at(-1));
  // The controller does replace a pod that has ended.
  const isAlive = !pod.metadata.deletionTimestamp && !/Failed|Succeeded/.test(pod.status?.phase ?? '');
  return updatesInOrder(statefulSet) && isAlive && !isPodReady(pod) && ordinal >= first + partitionOf(statefulSet);
}

/** The unready pods that a StatefulSet's controller will never replace. None without permission to list pods. */
export async function stuckPodsOf(cluster: Cluster, statefulSet: KubeObject, templateChanges: boolean): Promise<Pod[]> {
  if (!isKind(statefulSet, 'StatefulSet.apps') || !updatesInOrder(statefulSet)) return [];
  if ((statefulSet.status?.readyReplicas ?? 0) >= (statefulSet.status?.replicas ?? 0)) return [];
  const pods = await cluster.list(PODS, podQueryOf([statefulSet])).catch(ignoring(403));
  return (pods?.items ?? []).filter(
    (pod) =>
      controllerOf(pod)?.uid === statefulSet.metadata.uid &&
      blocksUpdate(statefulSet, pod) &&
      (templateChanges || isOutdated(statefulSet, pod)),
  );
}
