// What one workload or pod of a custom resource means for that resource. Pure.
import { isKind } from '../../kube/kinds.js';
import { runsToCompletion } from '../../kube/pods.js';
import { hasOldPods, hasReadyPods, keepsOldPods } from '../../kube/rollout.js';
import { recordAt } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { likelyWantedOf } from '../custom/wishes.js';
import type { Assessment } from '../diagnosis/causes.js';
import { failed, progressing, type Health } from '../health.js';
import type { PodFailure } from '../pod-failure.js';
import { isObserved } from '../status.js';

/** Twice the kubelet's longest back-off. A container that has run for longer is not in a crash loop. */
const CRASH_LOOP_MS = 600_000;

export function runsToAnEnd(object: KubeObject): boolean {
  return isKind(object, 'Job.batch') || (isKind(object, 'Pod') && runsToCompletion(object));
}

/** Whether a custom resource's spec speaks of pods. A `size` may be anything, so it counts only once an operator reports. */
export function asksForPods({ spec, status }: KubeObject): boolean {
  const count = likelyWantedOf(recordAt(spec));
  const fields = [spec, ...Object.values(recordAt(spec))].flatMap((part) => Object.keys(recordAt(part)));
  const namesPods = fields.some((field) => /^(image|imageName|replicas|containers|podTemplate)$/.test(field));
  return count !== 0 && (namesPods || (count !== undefined && status !== undefined));
}

/** A pod that has ended, as by an eviction, is replaced by its controller. */
export function withoutEndedPods(owned: Assessment): Assessment {
  return { ...owned, podFailures: owned.podFailures.filter(({ pod }) => pod.status?.phase !== 'Failed') };
}

function isFault({ kind, termination }: PodFailure, now: number): boolean {
  // Between two crashes, a container is running and not ready.
  if (kind === 'unready') return now - Date.parse(termination?.finishedAt ?? '') < CRASH_LOOP_MS;
  return kind === 'pull' || kind === 'config' || kind === 'crash';
}

/** Its pods crash, cannot start or cannot be created. A progress deadline may be left from before this run. */
export function hasFault(owned: Assessment, now: number): boolean {
  const { state, gaveUp, final } = owned.health;
  return owned.podFailures.some((failure) => isFault(failure, now)) || (state === 'failed' && !gaveUp && !final);
}

/** Some pods are not ready by design, such as a standby, so an operator may call its resource ready without them. */
export function mayBeUnreadyByDesign({ object, podFailures }: Assessment, all: Assessment[]): boolean {
  if (isKind(object, 'Pod'))
    return podFailures[0]?.kind === 'unready' && all.some((one) => one.health.state === 'ready');
  return isObserved(object) && hasReadyPods(object) && (!hasOldPods(object) || keepsOldPods(object));
}

/** Of the workloads that a resource waits for, the one that matters most. */
export function culpritAmong(unready: Assessment[], now: number): { culprit?: Assessment; mayBeFixed?: boolean } {
  const [faulty, starting] = [true, false].map((wanted) => unready.find((one) => hasFault(one, now) === wanted));
  const mayBeFixed = faulty && starting && faulty.podFailures[0]?.kind !== 'pull';
  return { culprit: faulty ?? starting, mayBeFixed };
}

/** The health of a resource that this workload or pod holds up. */
export function heldUpBy({ object, health }: Assessment): Health {
  const message = `Its ${object.kind} ${object.metadata.name} is not ready. ${isKind(object, 'Pod') ? '' : health.message}`;
  return (health.state === 'failed' && !health.gaveUp ? failed : progressing)(message.trim());
}
