// What a workload's update strategy means for its pods.
import { at, numberAt, textAt } from '../model/json.js';
import type { KubeObject } from '../model/object.js';
import { isKind } from './kinds.js';
import { updatesOnDelete } from './pods.js';
import type { Deployment } from './types.js';

/** A number, or a percentage of `total`. */
function scaled(value: unknown, total: number, round: (share: number) => number): number {
  return typeof value === 'number' ? value : round((parseInt(String(value)) * total) / 100) || 0;
}

/**
 * How many of `replicas` pods a rolling update may take down at once:
 * https://kubernetes.io/docs/concepts/workloads/controllers/deployment/#max-unavailable
 */
export function maxUnavailableOf(workload: KubeObject, replicas: number): number {
  if (!isKind(workload, 'Deployment.apps')) {
    const setting = at(workload, 'spec', 'updateStrategy', 'rollingUpdate', 'maxUnavailable') ?? 1;
    return Math.max(1, scaled(setting, replicas, isKind(workload, 'DaemonSet.apps') ? Math.ceil : Math.floor));
  }
  if (workload.spec?.strategy?.type === 'Recreate') return 0;
  const { maxSurge = '25%', maxUnavailable = '25%' } = workload.spec?.strategy?.rollingUpdate ?? {};
  return scaled(maxUnavailable, replicas, Math.floor) || (scaled(maxSurge, replicas, Math.ceil) > 0 ? 0 : 1);
}

/** Whether its controller replaces its pods when `spec.template` changes. */
export function rollsOut(object: KubeObject): boolean {
  return isKind(object, 'Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps', 'Rollout.argoproj.io');
}

/** Whether its status counts pods of another template than the one that its controller has last seen. */
export function hasOldPods(workload: KubeObject): boolean {
  const count = (field: string): number => numberAt(workload, 'status', field) ?? 0;
  if (isKind(workload, 'DaemonSet.apps')) return count('currentNumberScheduled') > count('updatedNumberScheduled');
  return rollsOut(workload) && count('replicas') > count('updatedReplicas');
}

export function hasReadyPods(workload: KubeObject): boolean {
  return Boolean(numberAt(workload, 'status', 'readyReplicas') ?? numberAt(workload, 'status', 'numberReady'));
}

/** Why all its pods stay on the old template when that changes, as a clause. */
export function whyStaysOld(workload: KubeObject): string | undefined {
  if (at(workload, 'spec', 'paused') === true) return 'it is paused';
  return updatesOnDelete(workload) ? 'its update strategy is OnDelete' : undefined;
}

export function partitionOf(workload: KubeObject): number {
  return numberAt(workload, 'spec', 'updateStrategy', 'rollingUpdate', 'partition') ?? 0;
}

/** Whether its strategy leaves some pods, or all, on an old template. */
export function keepsOldPods(workload: KubeObject): boolean {
  return whyStaysOld(workload) !== undefined || partitionOf(workload) > 0;
}

/** Why no pod is left for a time when its template changes, as a clause. */
export function whyGoesDown(workload: KubeObject): string | undefined {
  if (textAt(workload, 'spec', 'strategy', 'type') === 'Recreate') return 'its strategy is Recreate';
  const replicas = numberAt(workload, 'spec', 'replicas') ?? 1;
  if (isKind(workload, 'StatefulSet.apps')) return replicas === 1 ? 'it has one replica' : undefined;
  const stopsAll = (one: Deployment): boolean => replicas > 0 && maxUnavailableOf(one, replicas) >= replicas;
  return isKind(workload, 'Deployment.apps') && stopsAll(workload) ? 'its strategy stops every pod at once' : undefined;
}
