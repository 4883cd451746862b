// Why a container has not started. The kubelet retries each step, and neither takes back an event nor updates the
// pod's status while a step is under way. So an error counts only if nothing later shows that it is over.
import { hasKey, sourcesOfVolume } from '../../kube/config-keys.js';
import { CONFIG_MAPS, SECRETS } from '../../kube/kinds.js';
import { itemsOf, type Pod } from '../../kube/types.js';
import type { KubeObject } from '../../model/object.js';
import { withPullCause, type PodFailure } from '../pod-failure.js';
import { conditionOf } from '../status.js';
import { isTransientError } from '../transient.js';
import type { ClusterEvent, Evidence } from './evidence.js';
import type { Lack, PodCause } from './finding.js';
import { whyUnbound } from './unschedulable.js';

/** The kubelet gets to these steps only once the volumes are mounted and the sandbox is up. */
const CONTAINER_STEP = /^(Pulling|Pulled|Created|Started)$/;
const LOGIN_REFUSED = /auth|denied|forbidden|credentials/i;

/** A ConfigMap or Secret, or one key of it. */
type Source = { isSecret: boolean; name: string; key?: string };

/** What the kubelet says is missing. For a key of a volume, it does not name the object. */
function missingIn(message: string, { spec }: Pod): Source[] {
  const [, kind, name] = /\b(secret|configmap)s? "([^"]+)" not found/.exec(message) ?? [];
  if (name) return [{ isSecret: kind === 'secret', name }];
  const [, key, ofKind, holder] = /couldn't find key (\S+) in (Secret|ConfigMap) [^/]*\/(\S+)/.exec(message) ?? [];
  if (holder) return [{ isSecret: ofKind === 'Secret', name: holder, key }];
  const [, volumeName, item] = /volume "([^"]+)".* non-existent \w+ key: (\S+)/.exec(message) ?? [];
  return sourcesOfVolume(spec ?? {}, volumeName)
    .filter(({ items }) => items?.some((each) => each.key === item))
    .map((source) => ({ isSecret: source.kind === 'Secret', name: source.name ?? '', key: item }));
}

function read(evidence: Evidence, pod: Pod, { isSecret, name }: Source): Promise<KubeObject | null | undefined> {
  return evidence.get<KubeObject>(isSecret ? SECRETS : CONFIG_MAPS, { namespace: pod.metadata.namespace ?? '', name });
}

/** Those that are missing now. For one that cannot be read, the kubelet's word stands. */
async function stillMissing(evidence: Evidence, pod: Pod, sources: Source[]): Promise<Lack[]> {
  const lacks = sources.map(async (source) => {
    const [found, { name, key }] = [await read(evidence, pod, source), source];
    const isThere = found && (!key || hasKey(found, key));
    return isThere ? [] : [{ name, isUnread: found === undefined }];
  });
  return (await Promise.all(lacks)).flat();
}

export async function whyCreating(evidence: Evidence, failure: PodFailure, events: ClusterEvent[]): Promise<PodCause> {
  const { pod, container } = failure;
  // The container's own status has the cause.
  if (container) return { isFault: false };
  if (!pod.spec?.nodeName) {
    // The scheduler has a PVC that waits for its first pod provisioned before it gives the pod the node.
    const unbound = await whyUnbound(evidence, pod);
    return unbound.isFault ? unbound : { isFault: false };
  }
  const step = events.findLast(({ reason }) => CONTAINER_STEP.test(reason));
  const warnings = events.filter(
    ({ isWarning, reason, time }) => isWarning && reason !== 'FailedScheduling' && time > (step?.time ?? 0),
  );
  // Any other error in attaching or mounting a volume, or in making the sandbox, usually passes on a node that is new.
  const isMounted = step ?? conditionOf(pod, 'PodReadyToStartContainers');
  for (const { reason, message } of isMounted ? [] : warnings.toReversed()) {
    const lacks = reason === 'FailedMount' ? await stillMissing(evidence, pod, missingIn(message, pod)) : [];
    if (lacks.length > 0) return { detail: `cannot start: ${message}`, isFault: true, lacks };
  }
  const [last] = warnings.slice(-1);
  if (last) return { detail: `cannot start: ${last.message}`, isFault: false };
  return { detail: step?.reason === 'Pulling' ? 'is still pulling an image' : undefined, isFault: false };
}

export async function whyNotConfigured(evidence: Evidence, { pod, detail }: PodFailure): Promise<PodCause> {
  const sources = missingIn(detail, pod);
  const lacks = await stillMissing(evidence, pod, sources);
  return { isFault: sources.length === 0 || lacks.length > 0, lacks };
}

/** `events` are those about the container. */
export async function whyNotPulled(evidence: Evidence, failure: PodFailure, events: ClusterEvent[]): Promise<PodCause> {
  const { pod } = failure;
  // An older kubelet leaves the cause out of the status while it backs off, so only an earlier event has it.
  const error = events.findLast(({ message }) => message.includes('Failed to pull image'));
  const [lead = '', cause] = failure.detail.split(': ');
  const detail = error && !cause ? withPullCause(lead, error.message) : undefined;

  const failedAt = events.findLast(({ reason }) => /^(Failed|BackOff)$/.test(reason))?.time ?? Infinity;
  const isPullingAgain = events.some(({ reason, time }) => CONTAINER_STEP.test(reason) && time > failedAt);
  if (isPullingAgain || (detail && isTransientError(detail.slice(lead.length)))) return { detail, isFault: false };

  if (!LOGIN_REFUSED.test((detail ?? failure.detail).slice(lead.length))) return { detail, isFault: true };

  const logins = itemsOf(pod.spec?.imagePullSecrets).map(({ name = '' }) => ({ isSecret: true, name }));
  const secrets = await Promise.all(logins.map((login) => read(evidence, pod, login)));
  const isUntried = secrets.some(
    (one) => Date.parse(one?.metadata.creationTimestamp ?? '') > (error?.time ?? Infinity),
  );
  return { detail, isFault: !isUntried, lacks: await stillMissing(evidence, pod, logins) };
}
