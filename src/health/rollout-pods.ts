import { groupBy } from '../model/collections.js';
import { at, listAt, recordAt, textAt } from '../model/json.js';
import { annotationOf, type KubeObject } from '../model/object.js';
import { builtInKindOf } from './rules/built-in.js';
import { updatesOnDelete } from './rules/workloads.js';
import { isObserved } from './status.js';

const REVISION = 'deployment.kubernetes.io/revision';

export function ownsPods(object: KubeObject): boolean {
  return /^(Deployment|StatefulSet|DaemonSet|ReplicaSet|ReplicationController|Job)$/.test(builtInKindOf(object) ?? '');
}

export function controllerOf(object: KubeObject): string | undefined {
  return object.metadata.ownerReferences?.find(({ controller }) => controller)?.uid;
}

function matchLabelsOf(workload: KubeObject): Record<string, unknown> {
  const selector = recordAt(workload, 'spec', 'selector');
  return workload.kind === 'ReplicationController' ? selector : recordAt(selector, 'matchLabels');
}

function expressionsOf(workload: KubeObject): string[] {
  return listAt(workload, 'spec', 'selector', 'matchExpressions').map((expression) => {
    const [key, operator] = [textAt(expression, 'key'), textAt(expression, 'operator')];
    if (operator === 'Exists' || operator === 'DoesNotExist') return `${operator === 'Exists' ? '' : '!'}${key}`;
    return `${key} ${operator?.toLowerCase()} (${listAt(expression, 'values').join(',')})`;
  });
}

/** Workloads with the same shape of selector can share one. */
export function selectorShapeOf(workload: KubeObject): string {
  return [...Object.keys(matchLabelsOf(workload)).sort(), ...expressionsOf(workload)].join(',');
}

/** A label selector for the pods of one workload, or of several with the same shape. */
export function podSelectorOf(workloads: [KubeObject, ...KubeObject[]]): string {
  const terms = Object.keys(matchLabelsOf(workloads[0])).map((key) => {
    const values = new Set(workloads.map((workload) => matchLabelsOf(workload)[key]));
    return `${key} in (${[...values].join(',')})`;
  });
  return [...terms, ...expressionsOf(workloads[0])].join(',');
}

function newestFirst(a: KubeObject, b: KubeObject): number {
  return (b.metadata.creationTimestamp ?? '').localeCompare(a.metadata.creationTimestamp ?? '');
}

/** What a selector found, by the UID of what controls it. */
export interface Surroundings {
  pods: Map<string | undefined, KubeObject[]>;
  /** Undefined without the right to list them. */
  replicaSets?: Map<string | undefined, KubeObject[]>;
}

export function surroundingsOf(pods: Iterable<KubeObject>, replicaSets?: Iterable<KubeObject>): Surroundings {
  return { pods: groupBy(pods, controllerOf), replicaSets: replicaSets && groupBy(replicaSets, controllerOf) };
}

function podsOf(uid: string | undefined, around: Surroundings): KubeObject[] {
  return around.pods.get(uid) ?? [];
}

function newPodsOf(deployment: KubeObject, around: Surroundings): KubeObject[] {
  if (!at(deployment, 'status', 'updatedReplicas')) return [];
  if (around.replicaSets) {
    const sets = around.replicaSets.get(deployment.metadata.uid) ?? [];
    const current = sets.find((set) => annotationOf(set, REVISION) === annotationOf(deployment, REVISION));
    return current ? podsOf(current.metadata.uid, around) : [];
  }
  // A ReplicaSet is named after its Deployment and its template, and the new one has made the newest pod.
  const isOurs = ({ metadata }: KubeObject): boolean =>
    metadata.ownerReferences?.[0]?.name === `${deployment.metadata.name}-${metadata.labels?.['pod-template-hash']}`;
  const [newest] = [...around.pods.values()].flat().filter(isOurs).sort(newestFirst);
  return newest ? podsOf(controllerOf(newest), around) : [];
}

/** The pods on which the rollout depends: not those that it is replacing anyway. */
export function rolloutPodsOf(workload: KubeObject, around: Surroundings): KubeObject[] {
  if (workload.kind === 'Job') return podsOf(workload.metadata.uid, around).toSorted(newestFirst);
  if (!isObserved(workload)) return [];
  const pods = workload.kind === 'Deployment' ? newPodsOf(workload, around) : podsOf(workload.metadata.uid, around);
  const generation = annotationOf(workload, 'deprecated.daemonset.template.generation');
  const isReplaced = ({ metadata }: KubeObject): boolean =>
    workload.kind === 'DaemonSet' &&
    !updatesOnDelete(workload) &&
    metadata.labels?.['pod-template-generation'] !== generation;
  // A StatefulSet's old pods do count, since its controller waits for each to be ready.
  return pods.filter((pod) => !pod.metadata.deletionTimestamp && !isReplaced(pod));
}
