import { containersOf } from '../../kube/pods.js';
import { parseQuantity } from '../../kube/quantity.js';
import type { PodSpec } from '../../kube/types.js';
import { at, isRecord, listAt, recordAt, textAt } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { counted, listed } from '../../model/words.js';
import { formatTaint, tolerationFor, untoleratedTaint, type Taint, type Toleration } from './tolerations.js';

/** Why one node cannot take a pod, in words that complete "the node …". */
type Check = (node: KubeObject) => string | undefined;

function meets(requirement: unknown, value: string | undefined): boolean {
  const values = listAt(requirement, 'values');
  const outcomes: Record<string, boolean> = {
    In: values.includes(value),
    NotIn: !values.includes(value),
    Exists: value !== undefined,
    DoesNotExist: value === undefined,
    Gt: Number(value) > Number(values[0]),
    Lt: Number(value) < Number(values[0]),
  };
  return outcomes[textAt(requirement, 'operator') ?? ''] === true;
}

function selectorCheck(podSpec: unknown): Check {
  const wanted = Object.entries(recordAt(podSpec, 'nodeSelector'));
  return (node) => {
    const missing = wanted.find(([key, value]) => at(node.metadata.labels, key) !== value);
    return missing && `without the label ${missing.join('=')} of its node selector`;
  };
}

function affinityCheck(podSpec: unknown): Check {
  const required = at(podSpec, 'affinity', 'nodeAffinity', 'requiredDuringSchedulingIgnoredDuringExecution');
  const terms = listAt(required, 'nodeSelectorTerms');
  const matches = (term: unknown, { metadata }: KubeObject): boolean => {
    const [labels, fields] = [listAt(term, 'matchExpressions'), listAt(term, 'matchFields')];
    return (
      labels.length + fields.length > 0 &&
      labels.every((each) => meets(each, textAt(metadata.labels, textAt(each, 'key') ?? ''))) &&
      fields.every((each) => meets(each, metadata.name))
    );
  };
  return (node) =>
    terms.length === 0 || terms.some((term) => matches(term, node)) ? undefined : 'outside its required node affinity';
}

/** A container with a limit alone requests that much. */
function requestsIn(holder: unknown): Record<string, unknown> {
  return { ...recordAt(holder, 'resources', 'limits'), ...recordAt(holder, 'resources', 'requests') };
}

/** Init containers run one by one, beside the sidecars that were started before them. */
function requestOf(podSpec: unknown, resource: string): number {
  const amount = (holder: unknown): number => parseQuantity(requestsIn(holder)[resource]) ?? 0;
  let sidecars = 0;
  let peak = 0;
  for (const container of listAt(podSpec, 'initContainers')) {
    peak = Math.max(peak, sidecars + amount(container));
    if (textAt(container, 'restartPolicy') === 'Always') sidecars += amount(container);
  }
  const running = listAt(podSpec, 'containers').reduce((sum: number, each) => sum + amount(each), sidecars);
  const own = parseQuantity(at(podSpec, 'resources', 'requests', resource)) ?? Math.max(peak, running);
  return own + (parseQuantity(at(podSpec, 'overhead', resource)) ?? 0);
}

function formatAmount(resource: string, amount: number): string {
  if (!/memory|storage|hugepages/.test(resource)) return String(+amount.toFixed(3));
  return amount >= 2 ** 30 ? `${+(amount / 2 ** 30).toFixed(2)}Gi` : `${+(amount / 2 ** 20).toFixed(2)}Mi`;
}

function sizeCheck(podSpec: unknown): Check {
  const names = new Set(
    [podSpec, ...containersOf(podSpec as PodSpec)].flatMap((holder) => Object.keys(requestsIn(holder))),
  );
  const requests = [...names].map((name): [string, number] => [name, requestOf(podSpec, name)]);
  return (node) => {
    const allocatable = at(node, 'status', 'allocatable');
    if (!isRecord(allocatable)) return undefined;
    // The margin is for sums such as 0.1 + 0.2.
    const short = requests.find(([name, amount]) => amount > (parseQuantity(allocatable[name]) ?? 0) + 1e-6);
    return short && `too small for its request of ${formatAmount(...short)} ${short[0]}`;
  };
}

function taintCheck(podSpec: unknown, ignores: (taint: Taint) => boolean): Check {
  const tolerations = listAt(podSpec, 'tolerations').filter(isRecord) as Toleration[];
  const counts = (taint: Taint): boolean => taint.effect !== 'PreferNoSchedule' && !ignores(taint);
  return (node) => {
    const taint = untoleratedTaint(listAt(node, 'spec', 'taints') as Taint[], tolerations, counts);
    if (!taint) return undefined;
    // Kubernetes sets these on a node that is cordoned or unwell, where tolerating them is no remedy.
    const remedy = taint.key.startsWith('node.kubernetes.io/')
      ? ''
      : ` (the toleration ${tolerationFor(taint)} would fit)`;
    return `with the taint ${formatTaint(taint)}${remedy}`;
  };
}

/** Why none of the nodes could take such a pod even when empty, or undefined when one could, or there are none. */
export function whyNoNodeFits(
  podSpec: unknown,
  nodes: KubeObject[],
  ignores: (taint: Taint) => boolean = () => false,
): string | undefined {
  const checks = [selectorCheck(podSpec), affinityCheck(podSpec), sizeCheck(podSpec), taintCheck(podSpec, ignores)];
  const tally = new Map<string, number>();
  for (const node of nodes) {
    const reason = checks.reduce<string | undefined>((found, check) => found ?? check(node), undefined);
    if (!reason) return undefined;
    tally.set(reason, (tally.get(reason) ?? 0) + 1);
  }
  const reasons = [...tally].map(([reason, count]) => `${counted(count, 'node')} ${reason}`);
  return reasons.length > 0 ? `the cluster has ${listed(reasons)}` : undefined;
}
