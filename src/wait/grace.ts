// The input `failure-grace`: how long a fault that may heal must last before it fails the wait. Pure.
import type { Assessment } from '../health/diagnosis/causes.js';
import { isPendingPvc } from '../health/diagnosis/pvc.js';
import type { PodFailure } from '../health/pod-failure.js';
import { isCustom, isKind } from '../kube/kinds.js';
import { ownsPods, referencesOf } from '../kube/pods.js';
import type { Pod } from '../kube/types.js';
import { keyOf } from '../model/object.js';
import { CLOCK_STEP_MS } from './freshness.js';

/** What may be wrong with an object. */
type Symptom = Exclude<PodFailure['kind'], 'unready'> | 'status' | 'unbound' | 'no-pods';

/** These are taken for faults until a lookup says otherwise. The others are faults only once one says so. */
const PRESUMED: (Symptom | undefined)[] = ['pull', 'config', 'crash', 'status'];
/** These come and go while their cause stays. */
const RECURRING: (Symptom | undefined)[] = ['crash', 'status'];

/** A Job may fail this often before it counts as crashing. */
const JOB_RETRIES = 2;

// The kubelet's back-off: https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle/#container-restarts
const FIRST_BACKOFF_MS = 10_000;
const LONGEST_BACKOFF_MS = 300_000;
/** Once a back-off is over, the kubelet acts at its next sync. */
const KUBELET_SYNC_MS = 15_000;

/** What the deploy as a whole has done lately. */
export interface DeployActivity {
  /** When any object was last written, advanced, became ready or went away. */
  progressedAt: number;
  /** Some object that shows no fault is still starting. */
  isStarting: boolean;
  /** When each object was written, by its key. */
  writtenAt: Map<string, number>;
}

/** What one wait remembers of its object's faults and progress. */
export interface GraceState {
  /** The input's value. With 0, only the timeout ends a fault. */
  length: number;
  startedAt: number;
  symptom?: Symptom;
  /** The pod that shows the symptom. */
  podFailure?: PodFailure;
  /** When each symptom, and each crash, was first seen. */
  firstSeen: Record<string, number>;
  /** What the last lookup found behind the present symptom. */
  isFault?: boolean;
  /** When a recurring symptom was last seen. */
  faultyAt: number;
  /** The object runs pods or is a custom resource, and its status shows no failure. */
  isUnderWay: boolean;
  /** The distinct messages of a workload's status so far, such as "1 of 3 pods ready." */
  counts: string[];
  /** When the object last advanced, or 0. */
  progressedAt: number;
}

export function initialGrace(length: number, startedAt: number): GraceState {
  return { length, startedAt, firstSeen: {}, faultyAt: -Infinity, isUnderWay: false, counts: [], progressedAt: 0 };
}

/** Leaves out the pods that have ended, as their controller makes new ones, unless a Job does nothing but fail. */
export function withoutRetriedPods(assessment: Assessment): Assessment {
  const { object, podFailures } = assessment;
  const alive = podFailures.filter(({ pod }) => pod.status?.phase !== 'Failed');
  const keepsFailing = podFailures.length - alive.length > JOB_RETRIES;
  if (keepsFailing && isKind(object, 'Job.batch') && !object.status?.active) return assessment;
  return { ...assessment, podFailures: alive };
}

function symptomOf({ object, health, podFailures }: Assessment): Symptom | undefined {
  const kind = podFailures[0]?.kind;
  if (kind && kind !== 'unready' && kind !== 'creating') return kind;
  // A progress deadline that passed before this run says nothing of the workload's pods now.
  if (health.state === 'failed' && !(health.gaveUp && ownsPods(object))) return 'status';
  if (kind) return kind === 'creating' ? kind : undefined;
  if (isPendingPvc(object)) return 'unbound';
  return ownsPods(object) && health.state !== 'ready' ? 'no-pods' : undefined;
}

function crashKeyOf({ pod, container, restarts }: PodFailure): string {
  return `${pod.metadata.name}/${container}/${restarts}`;
}

export function trackFaults(previous: GraceState, assessment: Assessment, now: number): GraceState {
  const { object, health, podFailures } = assessment;
  const symptom = symptomOf(assessment);
  const podFailure = podFailures[0]?.kind === symptom ? podFailures[0] : undefined;
  const firstSeen = { ...previous.firstSeen };
  if (symptom) firstSeen[symptom] ??= now;
  if (podFailure?.kind === 'crash') firstSeen[crashKeyOf(podFailure)] ??= now;
  const faultyAt = RECURRING.includes(symptom) || RECURRING.includes(previous.symptom) ? now : previous.faultyAt;
  const isUnderWay = health.state !== 'failed' && (ownsPods(object) || isKind(object, 'Pod') || isCustom(object));
  // A count is progress only the first time, or a pod that keeps restarting would put off the failure for ever.
  const isNewCount = health.state === 'progressing' && ownsPods(object) && !previous.counts.includes(health.message);
  const counts = isNewCount ? [...previous.counts, health.message] : previous.counts;
  const progressedAt = isNewCount && counts.length > 1 ? now : previous.progressedAt;
  const isFault = symptom === previous.symptom ? previous.isFault : undefined;
  return { ...previous, symptom, isFault, podFailure, firstSeen, faultyAt, isUnderWay, counts, progressedAt };
}

/** A fault that an earlier lookup did not find is new, and gets a grace of its own. */
export function trackLookup(grace: GraceState, examined: Assessment, isFault: boolean, now: number): GraceState {
  const { symptom, firstSeen } = grace;
  if (!symptom || symptom !== symptomOf(examined)) return grace;
  const isNew = isFault && grace.isFault === false;
  return { ...grace, isFault, firstSeen: isNew ? { ...firstSeen, [symptom]: now } : firstSeen };
}

export function hasFault({ isFault, symptom }: GraceState): boolean {
  return isFault ?? PRESUMED.includes(symptom);
}

/** Whether the object is on its way up, and so may be what another object's fault is waiting for. */
export function isStarting(grace: GraceState, now: number): boolean {
  return grace.isUnderWay && !hasFault(grace) && now - grace.faultyAt > grace.length;
}

/**
 * A database ends a crash loop, an operator makes a Secret, and a finished rollout frees room. Waiting for that costs
 * little, as the run waits for the other object anyway. But no object brings an image.
 */
export function mayBeFixedByOthers({ symptom }: GraceState, deploy: DeployActivity): boolean {
  return deploy.isStarting && symptom !== 'pull';
}

/** The earliest time at which the symptom may fail the wait. Later activity of the deploy only puts it off. */
export function graceEndsAt(grace: GraceState, deploy: DeployActivity): number {
  const { symptom, podFailure, firstSeen, length, progressedAt } = grace;
  if (!symptom || length === 0) return Infinity;
  const lastProgress = Math.max(progressedAt, deploy.progressedAt);
  const endsAt = Math.max(firstSeen[symptom] ?? 0, lastProgress) + length;
  if (podFailure?.kind !== 'crash') return Math.max(endsAt, podFailure ? nextRetryAt(podFailure.pod, deploy) : 0);
  return Math.max(endsAt, nextRestartAt(podFailure, firstSeen[crashKeyOf(podFailure)] ?? 0, lastProgress));
}

/** When the kubelet will have restarted a container that crashed before the deploy's last progress, or else 0. */
function nextRestartAt({ termination, restarts = 0 }: PodFailure, seenAt: number, lastProgress: number): number {
  const crashedAt = Math.min(seenAt, Date.parse(termination?.finishedAt ?? '') + CLOCK_STEP_MS || Infinity);
  const backoff = Math.min(FIRST_BACKOFF_MS * 2 ** Math.max(0, restarts - 1), LONGEST_BACKOFF_MS);
  return crashedAt < lastProgress ? crashedAt + backoff + KUBELET_SYNC_MS : 0;
}

/** When the kubelet will have retried a pod that is older than this run's write of something that it uses, or else 0. */
function nextRetryAt({ metadata, spec }: Pod, deploy: DeployActivity): number {
  const keys = referencesOf(spec).map((used) => keyOf({ ...used, group: '', namespace: metadata.namespace ?? '' }));
  const writtenAt = Math.max(0, ...keys.map((key) => deploy.writtenAt.get(key) ?? 0));
  // The kubelet doubles its back-off, so the next try is at most the pod's age away.
  const age = writtenAt - Date.parse(metadata.creationTimestamp ?? '') - CLOCK_STEP_MS;
  return age > 0 ? writtenAt + Math.min(age, LONGEST_BACKOFF_MS) + KUBELET_SYNC_MS : 0;
}
