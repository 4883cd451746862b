// Whether a status can be believed: it may be left from before the write, or be too young to mean much. Pure.
import type { Assessment } from '../health/diagnosis/causes.js';
import { UNOBSERVED, UNREPORTED, type Health } from '../health/health.js';
import { isScaledToZero, replicasOf } from '../health/kinds/replicas.js';
import type { PodFailure } from '../health/pod-failure.js';
import { conditionsIn, isObserved } from '../health/status.js';
import { isCustom, isKind } from '../kube/kinds.js';
import { containerNamed, isReplicated, ownsPods, podTemplatesOf, runsToCompletion } from '../kube/pods.js';
import type { Container } from '../kube/types.js';
import { toJson } from '../model/json.js';
import type { KubeObject } from '../model/object.js';

/** How long a controller gets to report on an object that has just been written. */
export const FIRST_STATUS_MS = 5000;
/** The same for a controller whose status has begun, and says nothing about health yet. */
const TENTATIVE_STATUS_MS = 20_000;
/** A controller that has reported nothing for this long is not going to. */
const NO_CONTROLLER_MS = 60_000;
/** A container without a probe is ready for an instant between any two crashes, so it must stay ready this long. */
const MIN_READY_MS = 3000;

/** The object when its wait began, and what this run did to it. */
export interface WaitStart {
  /** The reply to the write or, for an unchanged object, what the plan read. */
  live: KubeObject;
  written: boolean;
  before?: KubeObject;
  /** Whether its kind has a status subresource. */
  hasStatus: boolean;
  startedAt: number;
}

export interface ReadinessHistory {
  readySince?: number;
  sawUnready?: boolean;
  sawUnprobedCrash?: boolean;
}

function changedAt({ metadata }: KubeObject): number {
  const times = [metadata.creationTimestamp, ...(metadata.managedFields ?? []).map(({ time }) => time)];
  return Math.max(...times.map((time) => Date.parse(time ?? '') || 0));
}

/** Until when to wait for a status, if the controller gets `allowed` milliseconds from the object's last change. */
function statusDueAt({ live, written, before, hasStatus, startedAt }: WaitStart, allowed: number): number {
  if (!hasStatus) return 0;
  if (!written) return Math.min(startedAt, changedAt(live)) + allowed;
  const isSameObject = before !== undefined && before.metadata.uid === live.metadata.uid;
  return isSameObject && startedAt - changedAt(before) > NO_CONTROLLER_MS ? 0 : startedAt + allowed;
}

/** True while a status that names no generation is still the one that was written for the previous spec. */
function isAboutOldSpec({ live, written, before }: WaitStart, { object, health }: Assessment): boolean {
  const specChanged =
    before?.metadata.uid === live.metadata.uid && before?.metadata.generation !== live.metadata.generation;
  return written && specChanged && health.undated === true && toJson(object.status) === toJson(live.status);
}

/** True when the controller gave up before this run, which may have fixed the cause. */
export function gaveUpEarlier({ live }: WaitStart, { gaveUp }: Health): boolean {
  const earlier = [live.status ?? {}, ...conditionsIn(live.status).map(({ raw }) => raw)];
  return earlier.map(toJson).includes(toJson(gaveUp));
}

/** A workload that had no pods and still wants none has nothing to roll out, whatever else changed. */
export function staysAtZero(before: KubeObject, live: KubeObject): boolean {
  const isAtZero = (object: KubeObject): boolean =>
    isKind(object, 'Deployment.apps', 'StatefulSet.apps', 'ReplicaSet.apps') && isScaledToZero(object);
  return isAtZero(before) && isAtZero(live) && (isObserved(before) || before.metadata.generation === 1);
}

function hasProbe(container: Container | undefined): boolean {
  return Boolean(container?.readinessProbe ?? container?.startupProbe);
}

function isUnprobedCrash({ kind, pod, container }: PodFailure): boolean {
  return kind === 'crash' && !runsToCompletion(pod) && !hasProbe(containerNamed(pod, container));
}

/** A container that exits at once most often runs the manifest's own `command` or `args`. */
function hasUnprobedCommand(object: KubeObject): boolean {
  if (isCustom(object) || (isReplicated(object) && replicasOf(object) === 0)) return false;
  if (ownsPods(object) && !isKind(object, 'Job.batch') && object.spec?.minReadySeconds) return false;
  const { restartPolicy, containers = [] } = podTemplatesOf(object)[0]?.spec ?? {};
  return restartPolicy === 'Always' && containers.some((each) => (each.command ?? each.args) && !hasProbe(each));
}

export function trackReadiness(seen: ReadinessHistory, assessment: Assessment, now: number): ReadinessHistory {
  const { health, podFailures } = assessment;
  return {
    readySince: health.state === 'ready' ? (seen.readySince ?? now) : undefined,
    sawUnready: seen.sawUnready || (health.state !== 'ready' && health !== UNOBSERVED),
    sawUnprobedCrash: seen.sawUnprobedCrash || podFailures.some(isUnprobedCrash),
  };
}

type Hold = { until: number; why: string };

/** For a status that is good or silent: until when the object is not yet called ready, and why. */
export function holdOf(start: WaitStart, seen: ReadinessHistory, assessment: Assessment): Hold | undefined {
  const { object, health } = assessment;
  if (health.tentative) return { until: statusDueAt(start, TENTATIVE_STATUS_MS), why: health.message };
  if (health.state === 'unknown') return { until: statusDueAt(start, FIRST_STATUS_MS), why: UNREPORTED.message };
  if (seen.readySince === undefined) return undefined;
  if (isAboutOldSpec(start, assessment)) return { until: start.startedAt + FIRST_STATUS_MS, why: UNOBSERVED.message };
  const mustStayUp = seen.sawUnprobedCrash || (seen.sawUnready && hasUnprobedCommand(object));
  const why = 'It has no readiness probe, so it must stay up for a moment.';
  return { until: mustStayUp ? seen.readySince + MIN_READY_MS : 0, why };
}
