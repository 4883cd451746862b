import { isKind, PVCS } from '../../kube/kinds.js';
import { containerNamed, isInitContainer, ownsPods, referencesOf } from '../../kube/pods.js';
import type { Pod, Probe } from '../../kube/types.js';
import type { KubeObject } from '../../model/object.js';
import { listed } from '../../model/text.js';
import { sentence, type Health } from '../health.js';
import { cannotCreatePods } from '../kinds/replicas.js';
import { EXIT_SIGKILL, EXIT_SIGTERM, withPullCause, type PodFailure } from '../pod-failure.js';
import { whyNoNodeFits } from '../scheduling.js';
import { conditionsIn } from '../status.js';
import type { ClusterEvent, Evidence } from './evidence.js';
import { bindingErrorOf, isPendingPvc } from './pvc.js';

/** An object, its health, and the failures of its pods, the worst first. */
export interface Assessment {
  object: KubeObject;
  health: Health;
  podFailures: PodFailure[];
}

/** `isFault` is false when the object may just be slow. */
type UnreadyCause = { message: string; isFault: boolean };

/** What events add to a pod's failure. This `detail` takes the place of the failure's own. */
type PodCause = { detail?: string; isFault: boolean };

/** The cluster autoscaler's event, and Karpenter's. */
const SCALES_UP = /^(TriggeredScaleUp|Nominated)$/;
const CANNOT_SCALE_UP = /^(NotTriggerScaleUp|FailedScaleUp)$/;

export function isAlike(a: PodFailure, b: PodFailure): boolean {
  return a.kind === b.kind && a.container === b.container && a.termination?.exitCode === b.termination?.exitCode;
}

async function whyUnschedulable(evidence: Evidence, failure: PodFailure, events: ClusterEvent[]): Promise<PodCause> {
  const { pod, detail } = failure;
  const scaling = events.findLast(({ reason }) => SCALES_UP.test(reason) || CANNOT_SCALE_UP.test(reason));
  // The scheduler nominates a node while it preempts other pods there.
  if (SCALES_UP.test(scaling?.reason ?? '') || pod.status?.nominatedNodeName) {
    return { detail: `is waiting for a node${scaling ? `: ${scaling.message}` : ''}`, isFault: false };
  }
  if (/unbound .*PersistentVolumeClaims/.test(detail)) return whyUnbound(evidence, pod);
  const why = whyNoNodeFits(pod.spec ?? {}, (await evidence.nodes())?.items ?? []);
  if (why) return { detail: `cannot be scheduled: ${why}`, isFault: true };
  // The scheduler's remarks on preemption only repeat the rest.
  return { detail: detail.replace(/ (no new claims|preemption:)[^]*/, ''), isFault: true };
}

async function whyUnbound(evidence: Evidence, pod: Pod): Promise<PodCause> {
  const namespace = pod.metadata.namespace ?? '';
  for (const { kind, name } of referencesOf(pod.spec)) {
    const pvc = kind === 'PersistentVolumeClaim' && (await evidence.get(PVCS, { namespace, name }));
    if (!pvc || !isPendingPvc(pvc)) continue;
    const error = await bindingErrorOf(evidence, pvc);
    return { detail: `is waiting for the unbound PVC ${name}${error ? `: ${error}` : ''}`, isFault: Boolean(error) };
  }
  return { isFault: false };
}

function describeProbe({ httpGet, tcpSocket, grpc, exec }: Probe): string {
  if (httpGet) return `GET ${httpGet.path ?? '/'} on port ${httpGet.port}`;
  const port = tcpSocket?.port ?? grpc?.port;
  return port === undefined ? (exec?.command ?? []).join(' ') : `port ${JSON.stringify(port)}`;
}

/** The messages of a pod's events, without those about its other containers. */
function messagesAbout({ container }: PodFailure, events: ClusterEvent[]): string[] {
  return events.flatMap(({ fieldPath, message }) =>
    !fieldPath || fieldPath.endsWith(`{${container}}`) ? message : [],
  );
}

/** `pattern` captures the probe's name. The probe's output is left out, as it may echo a secret. */
function failingProbe({ pod, container }: PodFailure, messages: string[], pattern: RegExp): string | undefined {
  const name = messages.map((message) => pattern.exec(message)?.[1]?.toLowerCase()).findLast(Boolean);
  const probe = containerNamed(pod, container)?.[`${name as 'readiness' | 'liveness' | 'startup'}Probe`];
  return name && `fails its ${name} probe${probe ? ` (${describeProbe(probe)})` : ''}`;
}

async function podCauseOf(evidence: Evidence, failure: PodFailure): Promise<PodCause> {
  const { kind, pod, container, restarts, termination: { exitCode, reason } = {} } = failure;
  const events = (await evidence.eventsOf(pod)) ?? [];
  const messages = messagesAbout(failure, events);
  switch (kind) {
    case 'unschedulable':
      return whyUnschedulable(evidence, failure, events);
    case 'creating': {
      const warning = events.findLast((event) => event.isWarning && event.reason !== 'FailedScheduling');
      // A volume that is slow to attach, or a network that is short of addresses, usually recovers.
      const isFault = warning?.reason === 'FailedMount' && /not found|non-existent/.test(warning.message);
      return { detail: warning && `cannot start: ${warning.message}`, isFault };
    }
    case 'unready': {
      const failing = failingProbe(failure, messages, /^(Readiness|Liveness|Startup) probe (failed|errored)/);
      const probe = restarts ? undefined : containerNamed(pod, container)?.readinessProbe;
      const presumed = probe && `has not passed its readiness probe (${describeProbe(probe)})`;
      return { detail: failing ?? presumed, isFault: false };
    }
    case 'crash': {
      // The kubelet's Killing event may be lost, but the signal shows in the exit code.
      const wasKilled = (exitCode === EXIT_SIGKILL || exitCode === EXIT_SIGTERM) && reason !== 'OOMKilled';
      const probe =
        failingProbe(failure, messages, /failed (liveness|startup) probe/) ??
        (wasKilled ? failingProbe(failure, messages, /^(Liveness|Startup) probe failed/) : undefined);
      return { detail: probe && `keeps being restarted because it ${probe}`, isFault: true };
    }
    case 'pull': {
      // An older kubelet leaves the cause out of the status while it backs off, so only an earlier event has it.
      const error = messages.findLast((message) => message.startsWith('Failed to pull image'));
      const [lead = '', cause] = failure.detail.split(': ');
      return { detail: error && !cause ? withPullCause(lead, error) : undefined, isFault: true };
    }
    case 'config':
      return { isFault: true };
  }
}

/** Such as `Container api of pod api-0 (and 2 more like it)`. */
function describePod(failure: PodFailure, all: PodFailure[]): string {
  const { pod, container } = failure;
  const others = all.filter((other) => isAlike(other, failure)).length - 1;
  const name = `${pod.metadata.name}${others > 0 ? ` (and ${others} more like it)` : ''}`;
  if (!container) return `Pod ${name}`;
  return `${isInitContainer(pod, container) ? 'Init container' : 'Container'} ${container} of pod ${name}`;
}

async function causeInPods(evidence: Evidence, assessment: Assessment): Promise<UnreadyCause | undefined> {
  const { object, health, podFailures } = assessment;
  const [worst] = podFailures;
  if (!worst) return undefined;
  const { detail = worst.detail, isFault } = await podCauseOf(evidence, worst);
  const clause = `${describePod(worst, podFailures)} ${detail}`;
  if (!health.final || !isKind(object, 'Job.batch')) return { message: sentence(clause), isFault };
  const lead = health.message.replace(/: (.*)\.$/, ' ($1)');
  return { message: sentence(lead, clause.charAt(0).toLowerCase() + clause.slice(1)), isFault };
}

/** Why the object is not ready, in one sentence. */
export async function causeOf(evidence: Evidence, assessment: Assessment): Promise<UnreadyCause> {
  const { object, health } = assessment;
  const hasFailed = health.state === 'failed';
  const inPods = await causeInPods(evidence, assessment);
  // A failure in the status, such as pods that cannot be created, explains more than a pod that is merely slow.
  if (inPods && (inPods.isFault || !hasFailed || health.gaveUp)) return inPods;
  if (isPendingPvc(object)) {
    const error = await bindingErrorOf(evidence, object);
    if (error) return { message: sentence('The PVC cannot be bound', error), isFault: true };
  } else if (ownsPods(object) && !hasFailed && !(isKind(object, 'Job.batch') && object.status?.active)) {
    // Only Deployments and ReplicaSets put FailedCreate in their status. Other workloads send an event.
    const last = (await evidence.recentEventsOf(object)).at(-1);
    if (last?.reason === 'FailedCreate') return { message: cannotCreatePods(last.message).message, isFault: true };
  }
  return { message: health.message, isFault: hasFailed };
}

/** What Kubernetes' own finalizers wait for. */
const FINALIZERS = new Map([
  ['kubernetes.io/pvc-protection', 'a pod still uses the PVC'],
  ['kubernetes.io/pv-protection', 'a PVC is still bound to the volume'],
  ['customresourcecleanup.apiextensions.k8s.io', 'objects of its kind remain'],
  ['foregroundDeletion', 'objects that it owns remain'],
]);

/** Why a terminating object is still there. */
export function whyNotGone(object: KubeObject): string {
  if (isKind(object, 'Namespace')) {
    const remains = conditionsIn(object.status).filter(({ status }) => status === 'True');
    if (remains.length > 0)
      return sentence('The Namespace is not empty', remains.map(({ message }) => message).join('; '));
  }
  const describe = (name: string): string => (FINALIZERS.has(name) ? `${name} (${FINALIZERS.get(name)})` : name);
  const finalizers = (object.metadata.finalizers ?? []).map(describe);
  if (finalizers.length > 0) {
    return `Its deletion is held by the finalizer${finalizers.length > 1 ? 's' : ''} ${listed(finalizers, 10)}.`;
  }
  if (isKind(object, 'Namespace') && object.spec?.finalizers?.length) return 'Its contents are being deleted.';
  const node = isKind(object, 'Pod') && object.spec?.nodeName;
  return node ? `Node ${node} has not stopped it yet.` : 'It is still terminating.';
}
