import { referencesOf } from '../../kube/pods.js';
import { PVCS } from '../../kube/resources.js';
import type { PodSpec } from '../../kube/types.js';
import { at, listAt, numberAt, textAt } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { sentence, type Health } from '../health.js';
import { containerNamed, withPullCause, type Trouble } from '../pod-trouble.js';
import { ownsPods } from '../rollout-pods.js';
import { podsRefused } from '../rules/workloads.js';
import { whyNoNodeFits } from '../scheduling/node-fit.js';
import { appliedAt } from '../status.js';
import { bindingFaultOf, isPendingClaim } from './claims.js';
import type { ClusterEvent, Evidence } from './evidence.js';

/** An object that is not ready, with the troubles of its pods, the most telling first. */
export interface Subject {
  object: KubeObject;
  health: Health;
  troubles: Trouble[];
}

interface Cause {
  message: string;
  /** False when the object may just be slow. */
  isFault: boolean;
}

/** Its `what` takes the place of the trouble's own. */
type Finding = { what?: string; isFault: boolean };

const REFUSES_SCALE_UP = /^(NotTriggerScaleUp|FailedScaleUp)$/;

export function isAlike(a: Trouble, b: Trouble): boolean {
  const endOf = ({ termination }: Trouble): unknown => at(termination, 'exitCode');
  return a.kind === b.kind && a.container === b.container && endOf(a) === endOf(b);
}

/** The events of the object since we last changed it. */
export async function recentEventsOf(evidence: Evidence, object: KubeObject): Promise<ClusterEvent[]> {
  return ((await evidence.eventsOf(object)) ?? []).filter(({ time }) => time >= appliedAt(object));
}

async function unschedulable(evidence: Evidence, { pod, what }: Trouble, events: ClusterEvent[]): Promise<Finding> {
  // The first is the cluster autoscaler's event and the second Karpenter's. A nomination is a preemption under way.
  const scaling = events.findLast(
    ({ reason }) => /^(TriggeredScaleUp|Nominated)$/.test(reason) || REFUSES_SCALE_UP.test(reason),
  );
  if ((scaling && !REFUSES_SCALE_UP.test(scaling.reason)) || textAt(pod, 'status', 'nominatedNodeName')) {
    return { what: `is waiting for a node${scaling ? `: ${scaling.message}` : ''}`, isFault: false };
  }
  if (/unbound .*PersistentVolumeClaims/.test(what)) return unboundClaim(evidence, pod);
  const why = whyNoNodeFits(pod.spec, (await evidence.nodes()) ?? []);
  // The scheduler's remarks on preemption only repeat the rest.
  return {
    what: why ? `cannot be scheduled: ${why}` : what.replace(/ (no new claims|preemption:)[^]*/, ''),
    isFault: true,
  };
}

async function unboundClaim(evidence: Evidence, pod: KubeObject): Promise<Finding> {
  const namespace = pod.metadata.namespace ?? '';
  for (const { kind, name } of referencesOf(pod.spec as PodSpec)) {
    const claim = kind === 'PersistentVolumeClaim' && (await evidence.get(PVCS, { namespace, name }));
    if (!claim || !isPendingClaim(claim)) continue;
    const fault = await bindingFaultOf(evidence, claim);
    return { what: `is waiting for the unbound claim ${name}${fault ? `: ${fault}` : ''}`, isFault: Boolean(fault) };
  }
  return { isFault: false };
}

function describeProbe(probe: unknown): string {
  const [http, port] = [at(probe, 'httpGet'), at(probe, 'tcpSocket', 'port') ?? at(probe, 'grpc', 'port')];
  if (http) return `GET ${textAt(http, 'path') ?? '/'} on port ${String(at(http, 'port'))}`;
  return port === undefined ? listAt(probe, 'exec', 'command').join(' ') : `port ${JSON.stringify(port)}`;
}

/** Leaves out those of the pod's other containers. */
function eventsAbout({ container }: Trouble, events: ClusterEvent[]): ClusterEvent[] {
  return events.filter(({ fieldPath }) => !fieldPath || fieldPath.endsWith(`{${container}}`));
}

/** The probe's output stays out of the sentence, as it may echo a secret. */
function failingProbe(trouble: Trouble, events: ClusterEvent[], pattern: RegExp): string | undefined {
  const name = eventsAbout(trouble, events)
    .map(({ message }) => pattern.exec(message)?.[1]?.toLowerCase())
    .findLast(Boolean);
  const probe = at(containerNamed(trouble.pod, trouble.container), `${name}Probe`);
  return name && `fails its ${name} probe${probe ? ` (${describeProbe(probe)})` : ''}`;
}

function unready(trouble: Trouble, events: ClusterEvent[]): Finding {
  const probe = at(containerNamed(trouble.pod, trouble.container), 'readinessProbe');
  const failing = failingProbe(trouble, events, /^(Readiness|Liveness|Startup) probe (failed|errored)/);
  const presumed = probe ? `has not passed its readiness probe (${describeProbe(probe)})` : undefined;
  return { what: failing ?? (trouble.restarts ? undefined : presumed), isFault: false };
}

async function examine(evidence: Evidence, trouble: Trouble): Promise<Finding> {
  const events = (await evidence.eventsOf(trouble.pod)) ?? [];
  const lastWarning = events.findLast(({ isWarning, reason }) => isWarning && reason !== 'FailedScheduling');
  switch (trouble.kind) {
    case 'unschedulable':
      return unschedulable(evidence, trouble, events);
    case 'creating': {
      // A volume that is slow to attach, or a network that is short of addresses, usually comes right.
      const isFault = lastWarning?.reason === 'FailedMount' && /not found|non-existent/.test(lastWarning.message);
      return { what: lastWarning && `cannot start: ${lastWarning.message}`, isFault };
    }
    case 'unready':
      return unready(trouble, events);
    case 'crash': {
      // The kubelet's word that it kills the container may be lost, but the signal shows in the exit code.
      const { termination } = trouble;
      const wasKilled = [137, 143].includes(numberAt(termination, 'exitCode') ?? 0);
      const probe =
        failingProbe(trouble, events, /failed (liveness|startup) probe/) ??
        (wasKilled && textAt(termination, 'reason') !== 'OOMKilled'
          ? failingProbe(trouble, events, /^(Liveness|Startup) probe failed/)
          : undefined);
      return { what: probe && `keeps being restarted because it ${probe}`, isFault: true };
    }
    case 'pull': {
      // While an older kubelet backs off, only an earlier event still says why.
      const failure = eventsAbout(trouble, events).findLast(({ message }) =>
        message.startsWith('Failed to pull image'),
      );
      const [lead = '', cause] = trouble.what.split(': ');
      return { what: failure && !cause ? withPullCause(lead, failure.message) : undefined, isFault: true };
    }
    case 'config':
      return { isFault: true };
  }
}

function subjectOf(trouble: Trouble, troubles: Trouble[]): string {
  const { pod, container } = trouble;
  const others = troubles.filter((other) => isAlike(other, trouble)).length - 1;
  const name = `${pod.metadata.name}${others > 0 ? ` (and ${others} more like it)` : ''}`;
  if (!container) return `Pod ${name}`;
  const isInit = listAt(pod, 'spec', 'initContainers').includes(containerNamed(pod, container));
  return `${isInit ? 'Init container' : 'Container'} ${container} of pod ${name}`;
}

async function podCause(evidence: Evidence, { object, health, troubles }: Subject, trouble: Trouble): Promise<Cause> {
  const { what = trouble.what, isFault } = await examine(evidence, trouble);
  const clause = `${subjectOf(trouble, troubles)} ${what}`;
  const embedded = clause.charAt(0).toLowerCase() + clause.slice(1);
  const isFailedJob = health.final && object.kind === 'Job';
  const lead = isFailedJob ? health.message.replace(/: (.*)\.$/, ' ($1)') : undefined;
  return { message: lead ? sentence(lead, embedded) : sentence(clause), isFault };
}

/** Why the object is not ready, in one sentence. */
export async function causeOf(evidence: Evidence, subject: Subject): Promise<Cause> {
  const { object, health, troubles } = subject;
  const hasFailed = health.state === 'failed';
  const fromPod = troubles[0] && (await podCause(evidence, subject, troubles[0]));
  // Pods that are refused explain more than those that are merely slow.
  if (fromPod && (fromPod.isFault || !hasFailed || health.gaveUp)) return fromPod;
  if (isPendingClaim(object)) {
    const fault = await bindingFaultOf(evidence, object);
    if (fault) return { message: sentence('The claim cannot be bound', fault), isFault: true };
  } else if (ownsPods(object) && !hasFailed && !numberAt(object, 'status', 'active')) {
    // Only Deployments and ReplicaSets put a refusal of their pods in their status.
    const last = (await recentEventsOf(evidence, object)).at(-1);
    if (last?.reason === 'FailedCreate') return { message: podsRefused(last.message), isFault: true };
  }
  return { message: health.message, isFault: hasFailed };
}
