import type { Cluster } from '../cluster/api.js';
import { ignoring } from '../kube/errors.js';
import { PODS } from '../kube/resources.js';
import { numberAt, textAt } from '../model/json.js';
import type { KubeObject } from '../model/object.js';
import { isPodReady } from './pod-trouble.js';
import { controllerOf, podSelectorOf } from './rollout-pods.js';
import { partitionOf, updatesOnDelete } from './rules/workloads.js';

export function isOutdated(statefulSet: KubeObject, pod: KubeObject): boolean {
  return pod.metadata.labels?.['controller-revision-hash'] !== textAt(statefulSet, 'status', 'updateRevision');
}

function updatesInOrder(statefulSet: KubeObject): boolean {
  return !updatesOnDelete(statefulSet) && textAt(statefulSet, 'spec', 'podManagementPolicy') !== 'Parallel';
}

/** A controller that updates in order waits for every pod to be ready first, even the one that it should replace. */
export function blocksUpdate(statefulSet: KubeObject, pod: KubeObject): boolean {
  const first = numberAt(statefulSet, 'spec', 'ordinals', 'start') ?? 0;
  const ordinal = Number(pod.metadata.name.split('-').at(-1));
  // The controller does replace a pod that has ended.
  const isAlive = !pod.metadata.deletionTimestamp && !/Failed|Succeeded/.test(textAt(pod, 'status', 'phase') ?? '');
  return updatesInOrder(statefulSet) && isAlive && !isPodReady(pod) && ordinal >= first + partitionOf(statefulSet);
}

/** The unready pods that a StatefulSet's controller will never replace. None without the right to list pods. */
export async function stuckPodsOf(
  cluster: Cluster,
  statefulSet: KubeObject,
  templateChanges: boolean,
): Promise<KubeObject[]> {
  const count = (field: string): number => numberAt(statefulSet, 'status', field) ?? 0;
  if (!updatesInOrder(statefulSet) || count('readyReplicas') >= count('replicas')) return [];
  const query = { namespace: statefulSet.metadata.namespace, labelSelector: podSelectorOf([statefulSet]) };
  const pods = await cluster.list(PODS, query).catch(ignoring(403));
  return (pods?.items ?? []).filter(
    (pod) =>
      controllerOf(pod) === statefulSet.metadata.uid &&
      blocksUpdate(statefulSet, pod) &&
      (templateChanges || isOutdated(statefulSet, pod)),
  );
}
