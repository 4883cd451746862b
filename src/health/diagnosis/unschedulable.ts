// Why a pod has no node, and whether one may yet come.
import { CONFIG_MAPS, PODS, PVCS } from '../../kube/kinds.js';
import { ownsPods, referencesOf } from '../../kube/pods.js';
import { podQueryOf } from '../../kube/selectors.js';
import type { KubeNode, Pod } from '../../kube/types.js';
import type { KubeObject } from '../../model/object.js';
import type { PodFailure } from '../pod-failure.js';
import { hasProviderId, whyNoNodeFits } from '../scheduling.js';
import type { ClusterEvent, Evidence } from './evidence.js';
import type { PodCause } from './finding.js';
import { bindingErrorOf, isPendingPvc } from './pvc.js';

/** Karpenter's burst of `Nominated` events is 10, so a sample of more pods than this adds little. */
const MOST_SIBLINGS = 15;
/** A pod that is this long past its deadline to stop is stuck, as on a lost node. */
const OVERDUE_MS = 60_000;

interface Autoscaler {
  /** The reason of its event for a pod that will get a node. */
  promise: string;
  isRefusal: (event: ClusterEvent) => boolean;
  /** A refusal that it may go back on by itself. */
  temporary: RegExp;
}

/**
 * It sends no event for a pod that fits a node which is already on its way, and it tries a node group again after a back-off:
 * https://github.com/kubernetes/autoscaler/blob/master/cluster-autoscaler/FAQ.md#what-events-are-emitted-by-ca
 */
const CLUSTER_AUTOSCALER: Autoscaler = {
  promise: 'TriggeredScaleUp',
  isRefusal: ({ reason }) => reason === 'NotTriggerScaleUp',
  temporary: /in backoff|not ready for scale-up|execution failed|unbound immediate/,
};

/**
 * It drops all but 10 `Nominated` events of a burst, and refuses under the scheduler's own reason:
 * https://github.com/kubernetes-sigs/karpenter/blob/main/pkg/controllers/provisioning/scheduling/events.go
 * An offering is a zone and capacity type that the cloud has in stock, and topology depends on the other pending pods.
 */
const KARPENTER: Autoscaler = {
  promise: 'Nominated',
  isRefusal: ({ reason, message }) => reason === 'FailedScheduling' && /\bFailed to schedule pod, /.test(message),
  temporary: /required offering|filtered out all|nodepools found|unsatisfiable topology|\bpvc\b|not yet supported/i,
};

interface Verdict {
  autoscaler: Autoscaler;
  state: 'promised' | 'retrying' | 'refused';
  message: string;
}

/** The last word of each autoscaler, as a cluster may run both. Times are whole seconds, so a promise wins a tie. */
function verdictsIn(events: ClusterEvent[] = []): Verdict[] {
  return [CLUSTER_AUTOSCALER, KARPENTER].flatMap((autoscaler): Verdict[] => {
    const promise = events.findLast(({ reason }) => reason === autoscaler.promise);
    const refusal = events.findLast(autoscaler.isRefusal);
    if (!refusal || (promise && promise.time >= refusal.time))
      return promise ? [{ autoscaler, state: 'promised', message: promise.message }] : [];
    const { message } = refusal;
    return [{ autoscaler, state: autoscaler.temporary.test(message) ? 'retrying' : 'refused', message }];
  });
}

/** A node that is promised to one pod may take its siblings too, which need not be told so. */
async function promiseToSibling(evidence: Evidence, failures: PodFailure[]): Promise<Verdict | undefined> {
  const siblings = failures.filter(({ kind }) => kind === 'unschedulable').slice(1, MOST_SIBLINGS + 1);
  const events = await Promise.all(siblings.map(({ pod }) => evidence.eventsOf(pod)));
  return events.flatMap(verdictsIn).find(({ state }) => state === 'promised');
}

function isKarpenters({ metadata }: KubeNode): boolean {
  return metadata.labels?.['karpenter.sh/nodepool'] !== undefined;
}

/** The groups of an autoscaler may all be empty, so that no node shows it. */
async function hasAutoscaler(evidence: Evidence, { metadata: { namespace = '' } }: Pod): Promise<boolean> {
  const signs = await Promise.all([
    evidence.serves('karpenter.sh', 'NodePool'),
    evidence.get(CONFIG_MAPS, { namespace: 'kube-system', name: 'cluster-autoscaler-status' }),
    ...[CLUSTER_AUTOSCALER, KARPENTER].map(({ promise }) => evidence.hasEvent(namespace, promise)),
  ]);
  return signs.some(Boolean);
}

/** `nodes` is undefined if they cannot be read. */
function mayGetNode(verdicts: Verdict[], nodes: KubeNode[] | undefined): boolean {
  if (verdicts.length === 0) return nodes?.some((node) => hasProviderId(node) || isKarpenters(node)) ?? true;
  const isKarpenterSilent = nodes?.some(isKarpenters) && !verdicts.some(({ autoscaler }) => autoscaler === KARPENTER);
  return isKarpenterSilent || verdicts.some(({ state }) => state !== 'refused');
}

/** A rollout does not wait for its old pods to stop, but until then they hold their room, ports and quota. */
export async function hasStoppingPods(evidence: Evidence, object: KubeObject): Promise<boolean> {
  const pods = ownsPods(object) ? await evidence.list(PODS, podQueryOf([object])) : undefined;
  return (pods ?? []).some(({ metadata }) => Date.parse(metadata.deletionTimestamp ?? '') + OVERDUE_MS > Date.now());
}

/** The pod's pending PVC, above all one that cannot be bound. */
export async function whyUnbound(evidence: Evidence, pod: Pod): Promise<PodCause> {
  const namespace = pod.metadata.namespace ?? '';
  const names = referencesOf(pod.spec).flatMap(({ kind, name }) => (kind === 'PersistentVolumeClaim' ? name : []));
  const causes = await Promise.all(
    names.map(async (name) => {
      const pvc = await evidence.get(PVCS, { namespace, name });
      if (!pvc || !isPendingPvc(pvc)) return undefined;
      const { message, isFinal = false } = (await bindingErrorOf(evidence, pvc)) ?? {};
      return { detail: `is waiting for the unbound PVC ${name}${message ? `: ${message}` : ''}`, isFault: isFinal };
    }),
  );
  return causes.find((cause) => cause?.isFault) ?? causes.find(Boolean) ?? { isFault: false };
}

export async function whyUnschedulable(
  evidence: Evidence,
  { pod, detail }: PodFailure,
  { object, podFailures }: { object: KubeObject; podFailures: PodFailure[] },
): Promise<PodCause> {
  const verdicts = verdictsIn(await evidence.eventsOf(pod));
  const waiting = (promise?: Verdict): PodCause => ({
    detail: `is waiting for a node${promise ? `: ${promise.message}` : ''}`,
    isFault: false,
  });
  const promise = verdicts.find(({ state }) => state === 'promised');
  // The scheduler nominates a node while it preempts other pods there.
  if (promise || pod.status?.nominatedNodeName) return waiting(promise);
  if (/unbound .*PersistentVolumeClaims/.test(detail)) return whyUnbound(evidence, pod);
  // The scheduler's remarks on preemption only repeat the rest.
  const fromScheduler = detail.replace(/ (no new claims|preemption:)[^]*/, '');
  // No node would help a pod whose PVC does not exist.
  const absentPvc = /persistentvolumeclaim "([^"]+)" not found/.exec(detail)?.[1];
  if (absentPvc) return { detail: fromScheduler, isFault: true, lacks: [{ name: absentPvc }] };

  const nodes = await evidence.nodes();
  const why = nodes && !nodes.isPartial ? whyNoNodeFits(pod.spec ?? {}, nodes.items) : undefined;
  const clauses = [why ? `cannot be scheduled: ${why}` : fromScheduler.replace(/\.$/, '')];
  clauses.push(...verdicts.map(({ message }) => `The autoscaler says: ${message}`));
  if (mayGetNode(verdicts, nodes?.items)) return { detail: clauses.join('. '), isFault: false };
  const [shared, ...mayRoomCome] = await Promise.all([
    promiseToSibling(evidence, podFailures),
    !why && hasStoppingPods(evidence, object),
    verdicts.length === 0 && hasAutoscaler(evidence, pod),
  ]);
  return shared ? waiting(shared) : { detail: clauses.join('. '), isFault: !mayRoomCome.includes(true) };
}
