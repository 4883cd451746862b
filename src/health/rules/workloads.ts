import { at, numberAt, textAt } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { counted } from '../../model/words.js';
import { failed, progressing, ready, sentence, UNOBSERVED, type Health } from '../health.js';
import { isRunToCompletion, troubleOf } from '../pod-trouble.js';
import { conditionOf, isObserved, isSetByOthers } from '../status.js';

function count(object: KubeObject, field: string): number {
  return numberAt(object, 'status', field) ?? 0;
}

export function replicasOf(object: KubeObject): number {
  return numberAt(object, 'spec', 'replicas') ?? 1;
}

export function partitionOf(statefulSet: KubeObject): number {
  return numberAt(statefulSet, 'spec', 'updateStrategy', 'rollingUpdate', 'partition') ?? 0;
}

export function updatesOnDelete(object: KubeObject): boolean {
  return textAt(object, 'spec', 'updateStrategy', 'type') === 'OnDelete';
}

/** True for a workload that wants no pods and, when its controller last looked, had none. */
export function isScaledToZero(object: KubeObject): boolean {
  return replicasOf(object) === 0 && count(object, 'replicas') === 0;
}

function shortOf(have: number, want: number, state: string): Health | undefined {
  return have < want ? progressing(`${have} of ${counted(want, 'pod')} ${state}.`) : undefined;
}

function surplus(object: KubeObject): Health | undefined {
  const extra = count(object, 'replicas') - replicasOf(object);
  return extra > 0 ? progressing(`${counted(extra, 'old pod')} still to stop.`) : undefined;
}

/** The verdict on a replicated workload whose status is not about its spec yet, if that is so. */
function beforeObserved(object: KubeObject): Health | undefined {
  // One that has never wanted pods has none to wait for.
  if (isScaledToZero(object) && (object.metadata.generation ?? 1) === 1) return ready();
  return isObserved(object) ? undefined : UNOBSERVED;
}

export function podsRefused(why: string): string {
  return sentence('Its pods cannot be created', why);
}

function refusal(object: KubeObject): Health | undefined {
  const failure = conditionOf(object, 'ReplicaFailure');
  return failure?.reason === 'FailedCreate' ? failed(podsRefused(failure.message)) : undefined;
}

function readyWithOutdated(outdated: number, why: string): Health {
  return ready(outdated > 0 ? `Ready, with ${counted(outdated, 'pod')} left on the old template ${why}.` : '');
}

export function deployment(object: KubeObject): Health {
  const early = beforeObserved(object);
  if (early) return early;
  const wanted = replicasOf(object);
  const outdated = shortOf(count(object, 'updatedReplicas'), wanted, 'updated');
  // Old pods count as available too, so only the difference is sure to be new.
  const old = count(object, 'replicas') - count(object, 'updatedReplicas');
  const available = Math.max(0, count(object, 'availableReplicas') - old);
  const pending = outdated ?? shortOf(available, wanted, 'ready') ?? surplus(object);
  if (!pending) return ready();
  if (at(object, 'spec', 'paused') === true && (outdated || old > 0)) {
    if (!isSetByOthers(object, 'paused')) return ready('Paused, as its manifest says: the rollout is not finished.');
    const { name, namespace } = object.metadata;
    const remedy = `kubectl rollout resume deployment/${name} -n ${namespace}`;
    return failed(sentence('Someone paused its rollout, which cannot finish until it is resumed', remedy));
  }
  const deadline = conditionOf(object, 'Progressing', 'False');
  if (deadline?.reason !== 'ProgressDeadlineExceeded') return refusal(object) ?? pending;
  const message = refusal(object)?.message ?? sentence('Its rollout passed the progress deadline', pending.message);
  return failed(message, { gaveUp: deadline.raw });
}

export function replicaSet(object: KubeObject): Health {
  const early = beforeObserved(object);
  if (early) return early;
  const pending = shortOf(count(object, 'availableReplicas'), replicasOf(object), 'ready') ?? surplus(object);
  return pending ? (refusal(object) ?? pending) : ready();
}

export function statefulSet(object: KubeObject): Health {
  const wanted = replicasOf(object);
  const settled = !textAt(object, 'status', 'updateRevision') || sameRevisions(object);
  const updated = numberAt(object, 'status', 'updatedReplicas') ?? (settled ? count(object, 'replicas') : 0);
  const onDelete = updatesOnDelete(object);
  const available = count(object, at(object, 'spec', 'minReadySeconds') ? 'availableReplicas' : 'readyReplicas');
  return (
    beforeObserved(object) ??
    shortOf(updated, onDelete ? 0 : wanted - partitionOf(object), 'updated') ??
    shortOf(available, wanted, 'ready') ??
    surplus(object) ??
    readyWithOutdated(wanted - updated, onDelete ? 'until deleted (OnDelete)' : 'by the partition')
  );
}

function sameRevisions(object: KubeObject): boolean {
  return textAt(object, 'status', 'currentRevision') === textAt(object, 'status', 'updateRevision');
}

export function daemonSet(object: KubeObject): Health {
  if (!isObserved(object)) return UNOBSERVED;
  const wanted = count(object, 'desiredNumberScheduled');
  const updated = count(object, 'updatedNumberScheduled');
  if (wanted === 0) return ready('Ready, but no node is eligible to run it.');
  return (
    shortOf(updated, updatesOnDelete(object) ? 0 : wanted, 'updated') ??
    shortOf(count(object, 'numberAvailable'), wanted, 'ready') ??
    readyWithOutdated(wanted - updated, 'until deleted (OnDelete)')
  );
}

export function job(object: KubeObject): Health {
  if (conditionOf(object, 'Complete')) return ready();
  // FailureTarget comes first, while the pods that explain it still exist.
  const failure = conditionOf(object, 'Failed') ?? conditionOf(object, 'FailureTarget');
  if (failure) return failed(sentence('The Job failed', failure.message || failure.reason), { final: true });
  if (at(object, 'spec', 'suspend') === true) {
    // A queue such as Kueue suspends a Job until it is its turn.
    return isSetByOthers(object, 'suspend')
      ? progressing('It is suspended.')
      : ready('Suspended, as its manifest says: it has not run.');
  }
  const completions = numberAt(object, 'spec', 'completions') ?? 1;
  return progressing(`${count(object, 'succeeded')} of ${counted(completions, 'pod')} completed.`);
}

export function pod(object: KubeObject): Health {
  const phase = textAt(object, 'status', 'phase');
  if (phase === 'Succeeded') return ready();
  const trouble = troubleOf(object);
  if (phase === 'Failed') return failed(sentence('The pod failed', trouble?.what), { final: true });
  if (trouble) return progressing(sentence('The pod is not ready', trouble.brief));
  return isRunToCompletion(object) ? progressing('The pod has not completed.') : ready();
}
