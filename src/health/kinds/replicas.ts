// The rule for ReplicaSets and ReplicationControllers, and the counting of pods that other workloads share.
import { numberOf, type ReplicaSet, type Replicated, type ReplicationController } from '../../kube/types.js';
import { counted } from '../../model/text.js';
import { failed, progressing, ready, sentence, UNOBSERVED, type Health } from '../health.js';
import { conditionOf, isObserved } from '../status.js';

export function replicasOf({ spec }: Replicated): number {
  return numberOf(spec?.replicas) ?? 1;
}

/** True for a workload that wants no pods and, when its controller last looked, had none. */
export function isScaledToZero(workload: Replicated): boolean {
  return replicasOf(workload) === 0 && !workload.status?.replicas;
}

export function tooFew(have = 0, want: number, state: 'updated' | 'ready'): Health | undefined {
  return have < want ? progressing(`${have} of ${counted(want, 'pod')} ${state}.`) : undefined;
}

export function tooMany(workload: Replicated): Health | undefined {
  const extra = (workload.status?.replicas ?? 0) - replicasOf(workload);
  return extra > 0 ? progressing(`${counted(extra, 'old pod')} still to stop.`) : undefined;
}

/** Undefined once the status is about the current spec. A workload that has never wanted pods need not wait for that. */
export function beforeObserved(workload: Replicated): Health | undefined {
  if (isScaledToZero(workload) && (workload.metadata.generation ?? 1) === 1) return ready();
  return isObserved(workload) ? undefined : UNOBSERVED;
}

export function cannotCreatePods(why: string): Health {
  return failed(sentence('Its pods cannot be created', why));
}

export function replicaFailure(workload: Replicated): Health | undefined {
  const failure = conditionOf(workload, 'ReplicaFailure');
  return failure?.reason === 'FailedCreate' ? cannotCreatePods(failure.message) : undefined;
}

export function readyWithOutdated(outdated: number, onDelete: boolean): Health {
  const why = onDelete ? 'until deleted (OnDelete)' : 'by the partition';
  return ready(outdated > 0 ? `Ready, with ${counted(outdated, 'pod')} left on the old template ${why}.` : '');
}

export function replicaSetHealth(set: ReplicaSet | ReplicationController): Health {
  const pending = tooFew(set.status?.availableReplicas, replicasOf(set), 'ready') ?? tooMany(set);
  return beforeObserved(set) ?? (pending ? (replicaFailure(set) ?? pending) : ready());
}
