import { isCustom } from '../../kube/kinds.js';
import { at, listAt, textAt } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { failed, progressing, ready, sentence, type Assess, type Health } from '../health.js';
import { conditionOf, conditionsIn, isBehind } from '../status.js';
import { daemonSet, deployment, job, pod, replicaSet, statefulSet } from './workloads.js';

function loadBalancer(object: KubeObject): Health {
  const assigned = listAt(object, 'status', 'loadBalancer', 'ingress').length > 0;
  return assigned ? ready() : progressing('It has no load balancer address yet.');
}

function service(object: KubeObject): Health {
  return textAt(object, 'spec', 'type') === 'LoadBalancer' ? loadBalancer(object) : ready();
}

function claim(object: KubeObject): Health {
  const phase = textAt(object, 'status', 'phase');
  if (phase === 'Lost') return failed('The claim has lost its volume.');
  return phase === 'Bound' ? ready() : progressing('The claim is not bound to a volume.');
}

function volume(object: KubeObject): Health {
  if (textAt(object, 'status', 'phase') !== 'Failed') return ready();
  return failed(sentence('The volume failed', textAt(object, 'status', 'message')));
}

function definition(object: KubeObject): Health {
  const refusal = conditionOf(object, 'NamesAccepted', 'False') ?? conditionOf(object, 'NonStructuralSchema');
  if (refusal) return failed(sentence('The server does not accept it', refusal.message), { gaveUp: refusal.raw });
  return conditionOf(object, 'Established') ? ready() : progressing('It is not yet established.');
}

function apiService(object: KubeObject): Health {
  if (conditionOf(object, 'Available')) return ready();
  return progressing(sentence('Its API is not available', conditionOf(object, 'Available', 'False')?.message));
}

/** Its controller first looks after 15 seconds and metrics take minutes, so only a missing target counts. */
function autoscaler(object: KubeObject): Health {
  const status = object.apiVersion === 'autoscaling/v1' ? statusFromAnnotation(object) : object.status;
  const reported = { ...object, status };
  const unable = conditionOf(reported, 'AbleToScale', 'False');
  if (unable && !isBehind(object)) return failed(sentence('It cannot scale its target', unable.message));
  const hasSpoken = conditionsIn(status).length > 0;
  if (hasSpoken && !unable && !conditionOf(reported, 'AbleToScale')) return progressing('It has not found its target.');
  const inactive = conditionOf(reported, 'ScalingActive', 'False');
  return ready(inactive?.reason.startsWith('Failed') ? sentence('It is not scaling yet', inactive.message) : '');
}

/** The first version of the API has no field for conditions. */
function statusFromAnnotation(object: KubeObject): unknown {
  const text = at(object, 'metadata', 'annotations', 'autoscaling.alpha.kubernetes.io/conditions');
  try {
    return { conditions: JSON.parse(String(text)) as unknown };
  } catch {
    return {};
  }
}

const RULES = new Map<string, Assess>([
  ['Deployment', deployment],
  ['StatefulSet', statefulSet],
  ['DaemonSet', daemonSet],
  ['ReplicaSet', replicaSet],
  ['ReplicationController', replicaSet],
  ['Job', job],
  ['Pod', pod],
  ['Service', service],
  ['Ingress', loadBalancer],
  ['PersistentVolumeClaim', claim],
  ['PersistentVolume', volume],
  ['CustomResourceDefinition', definition],
  ['APIService', apiService],
  ['HorizontalPodAutoscaler', autoscaler],
]);

/** The kind, if it is one of Kubernetes' own: Knative has a `Service` too. */
export function builtInKindOf(object: KubeObject): string | undefined {
  return isCustom(object) ? undefined : object.kind;
}

/** Undefined for a custom resource. A built-in kind that has no health is ready. */
export function builtInHealth(object: KubeObject): Health | undefined {
  return builtInKindOf(object) ? (RULES.get(object.kind)?.(object) ?? ready()) : undefined;
}
