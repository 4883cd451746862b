import { isKind, PODS, REPLICA_SETS } from '../kube/kinds.js';
import { ownsPods, updatesOnDelete } from '../kube/pods.js';
import { podQueryOf } from '../kube/selectors.js';
import type { Deployment, Pod, PodOwner } from '../kube/types.js';
import { groupBy } from '../model/collections.js';
import { annotationOf, controllerOf, type KubeObject } from '../model/object.js';
import type { Evidence } from './diagnosis/evidence.js';
import { podFailuresOf, type PodFailure } from './pod-failure.js';
import { isObserved } from './status.js';

const REVISION = 'deployment.kubernetes.io/revision';

const controllerUidOf = (object: KubeObject): string | undefined => controllerOf(object)?.uid;

/** What a selector found, by the UID of each object's controller. */
export interface PodIndex {
  pods: Map<string | undefined, Pod[]>;
  /** Undefined without permission to list them. */
  replicaSets?: Map<string | undefined, KubeObject[]>;
}

export function indexPods(pods: Iterable<Pod> = [], replicaSets?: Iterable<KubeObject>): PodIndex {
  return { pods: groupBy(pods, controllerUidOf), replicaSets: replicaSets && groupBy(replicaSets, controllerUidOf) };
}

function newestFirst(a: Pod, b: Pod): number {
  return (b.metadata.creationTimestamp ?? '').localeCompare(a.metadata.creationTimestamp ?? '');
}

/** The UID of the ReplicaSet that runs the Deployment's current template. */
function newReplicaSetOf(deployment: Deployment, { pods, replicaSets }: PodIndex): string | undefined {
  if (!deployment.status?.updatedReplicas) return undefined;
  if (replicaSets) {
    const sets = replicaSets.get(deployment.metadata.uid);
    return sets?.find((set) => annotationOf(set, REVISION) === annotationOf(deployment, REVISION))?.metadata.uid;
  }
  // A ReplicaSet is named after its Deployment and its template, and the new one has made the newest pod.
  const isOurs = ({ metadata }: Pod): boolean =>
    metadata.ownerReferences?.[0]?.name === `${deployment.metadata.name}-${metadata.labels?.['pod-template-hash']}`;
  const [newest] = [...pods.values()].flat().filter(isOurs).sort(newestFirst);
  return newest && controllerUidOf(newest);
}

/** The pods on which the rollout depends: not those that it is replacing anyway. */
function rolloutPodsOf(owner: PodOwner, index: PodIndex): Pod[] {
  const uid = isKind(owner, 'Deployment.apps') ? newReplicaSetOf(owner, index) : owner.metadata.uid;
  const pods = (uid && index.pods.get(uid)) || [];
  if (isKind(owner, 'Job.batch')) return pods.toSorted(newestFirst);
  if (!isObserved(owner)) return [];
  const alive = pods.filter(({ metadata }) => !metadata.deletionTimestamp);
  // A StatefulSet's old pods do count, since its controller waits for each to be ready.
  if (!isKind(owner, 'DaemonSet.apps') || updatesOnDelete(owner)) return alive;
  const generation = annotationOf(owner, 'deprecated.daemonset.template.generation');
  return alive.filter(({ metadata }) => metadata.labels?.['pod-template-generation'] === generation);
}

/** A Pod itself, or the pods of a workload's rollout, and their failures. */
export function rolloutOf(object: KubeObject, index?: PodIndex): { pods: Pod[]; podFailures: PodFailure[] } {
  const pods = isKind(object, 'Pod') ? [object] : index && ownsPods(object) ? rolloutPodsOf(object, index) : [];
  return { pods, podFailures: podFailuresOf(pods) };
}

/** Those failures, from a fresh list of the workload's pods. */
export async function readRolloutFailures(evidence: Evidence, object: KubeObject): Promise<PodFailure[]> {
  if (!ownsPods(object)) return rolloutOf(object).podFailures;
  const query = podQueryOf([object]);
  const [pods, replicaSets] = await Promise.all([
    evidence.list(PODS, query, 'list pods'),
    isKind(object, 'Deployment.apps') ? evidence.list(REPLICA_SETS, query) : undefined,
  ]);
  return rolloutOf(object, indexPods(pods, replicaSets)).podFailures;
}
