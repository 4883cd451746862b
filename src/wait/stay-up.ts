// A container without a probe is ready as soon as it starts, even if it exits a second later. So it must stay up. Pure.
import type { Assessment } from '../health/diagnosis/causes.js';
import { UNOBSERVED } from '../health/health.js';
import { replicasOf } from '../health/kinds/replicas.js';
import { isOutdated } from '../health/stuck-pods.js';
import { isKind } from '../kube/kinds.js';
import { isReplicated, podTemplatesOf } from '../kube/pods.js';
import { itemsOf, type Container, type ContainerStatus, type Pod, type PodSpec } from '../kube/types.js';
import { toJson } from '../model/json.js';
import type { KubeObject } from '../model/object.js';
import { changedAt, CLOCK_STEP_MS, type WaitStart } from './freshness.js';

export const STAY_UP_MS = 3000;

const LONGEST_RUN_MS = 10_000;

export interface Uptime {
  /** Since when the object has been ready, and none of its containers has restarted. */
  since?: number;
  /** The cluster's time of the object's last change by then. Unlike ours, it can be compared with a container's start. */
  clusterTime?: number;
  restarts?: number;
  wasDown?: boolean;
}

function lacksProbe({ readinessProbe, startupProbe }: Container): boolean {
  return !readinessProbe && !startupProbe;
}

/** The containers and sidecars that are meant to keep running, and have no probe. */
function unprobedIn({ restartPolicy = 'Always', initContainers, containers }: PodSpec = {}): Container[] {
  const sidecars = itemsOf(initContainers).filter((container) => container.restartPolicy === 'Always');
  return restartPolicy === 'Always' ? [...sidecars, ...itemsOf(containers)].filter(lacksProbe) : [];
}

function unprobedStatusesOf({ spec, status }: Pod): ContainerStatus[] {
  const names = unprobedIn(spec).map(({ name }) => name);
  const statuses = [...itemsOf(status?.initContainerStatuses), ...itemsOf(status?.containerStatuses)];
  return statuses.filter(({ name }) => names.includes(name));
}

/** How many pods the object keeps running. */
function podCountOf(object: KubeObject): number {
  if (isReplicated(object)) return replicasOf(object);
  if (isKind(object, 'DaemonSet.apps')) return object.status?.desiredNumberScheduled ?? 0;
  return isKind(object, 'Pod') ? 1 : 0;
}

function mayHaveNewPods({ live, written, before }: WaitStart): boolean {
  if (!written) return false;
  const templateOf = ({ spec }: KubeObject): string => toJson((spec as { template?: unknown }).template ?? spec);
  const isSameObject = before !== undefined && before.metadata.uid === live.metadata.uid;
  return !isSameObject || templateOf(before) !== templateOf(live) || podCountOf(live) > podCountOf(before);
}

export function templateNeedsProof(object: KubeObject): boolean {
  return podCountOf(object) > 0 && unprobedIn(podTemplatesOf(object)[0]?.spec).length > 0;
}

export function trackUptime(seen: Uptime, start: WaitStart, assessment: Assessment, now: number): Uptime {
  const { object, health, pods = [] } = assessment;
  const statuses = pods.filter(({ status }) => status?.phase === 'Running').flatMap(unprobedStatusesOf);
  const restarts = statuses.length > 0 ? statuses.reduce((sum, each) => sum + (each.restartCount ?? 0), 0) : undefined;
  // A workload's status lags behind its pods, and may skip a crash that the kubelet mends at once.
  const hasRestarted = restarts !== undefined && seen.restarts !== undefined && restarts > seen.restarts;
  const hasCrashed = statuses.some(({ state }) => state?.terminated ?? state?.waiting?.reason === 'CrashLoopBackOff');
  if (health.state !== 'ready' || hasCrashed) return { restarts, wasDown: seen.wasDown || health !== UNOBSERVED };
  if (seen.since !== undefined && !hasRestarted) return { ...seen, restarts };

  const isNew = seen.wasDown || hasRestarted || (podCountOf(object) > 0 && mayHaveNewPods(start));
  // Readiness is part of the status, so an object that has long been the same has long been ready.
  const since = isNew ? now : Math.min(now, changedAt(start.before ?? start.live) + CLOCK_STEP_MS);
  return { ...seen, since, clusterTime: changedAt(object), restarts };
}

/** Whether the pods at hand are those that the object's status counts, and not those of a moment ago. */
function areCurrent({ object, pods = [], podFailures }: Assessment): boolean {
  const isOld = (pod: Pod): boolean => isKind(object, 'StatefulSet.apps') && isOutdated(object, pod);
  const updated = isKind(object, 'StatefulSet.apps') ? (object.status?.updatedReplicas ?? 0) : 0;
  const ready = pods.filter((pod) => !podFailures.some((failure) => failure.pod === pod));
  return ready.length >= podCountOf(object) && ready.filter((pod) => !isOld(pod)).length >= updated;
}

/** For how long the youngest container had surely been running when the object became ready. */
function headStartOf({ clusterTime = 0 }: Uptime, assessment: Assessment): number {
  const { object, pods = [] } = assessment;
  const minReady = isReplicated(object) || isKind(object, 'DaemonSet.apps') ? (object.spec?.minReadySeconds ?? 0) : 0;
  const starts = pods.flatMap(unprobedStatusesOf).map(({ state }) => Date.parse(state?.running?.startedAt ?? '') || 0);
  const youngest = starts.reduce((last, time) => Math.max(last, time), 0);
  const running = youngest > 0 && areCurrent(assessment) ? clusterTime - youngest - CLOCK_STEP_MS : 0;
  return Math.max(minReady * 1000, running);
}

/** A container that ran for a while before it exited may do so again, so it must outlast that run, up to a limit. */
function lastRunOf(pods: Pod[]): number {
  const runs = pods.flatMap(unprobedStatusesOf).map(({ lastState }) => {
    const { startedAt = '', finishedAt = '' } = lastState?.terminated ?? {};
    return Math.min(Date.parse(finishedAt) - Date.parse(startedAt) || 0, LONGEST_RUN_MS);
  });
  return runs.reduce((longest, run) => Math.max(longest, run), 0);
}

/** For an object whose status is good: until when it must stay so. Undefined while one of its containers is down. */
export function staysUpUntil(uptime: Uptime, assessment: Assessment): number | undefined {
  const { object, pods = [] } = assessment;
  if (uptime.since === undefined) return undefined;
  // A webhook may add a container that the template lacks. That matters only if it has been seen to restart.
  const needsProof = templateNeedsProof(object) || (pods.length > 0 && Boolean(uptime.restarts));
  return needsProof ? uptime.since + STAY_UP_MS + lastRunOf(pods) - headStartOf(uptime, assessment) : 0;
}
