import { ignoring, type Cluster } from '../../cluster/api.js';
import { AUTOSCALERS } from '../../cluster/resources.js';
import { memoized } from '../../model/collections.js';
import { idOf, keyOf, type ObjectId } from '../../model/identity.js';
import { at, numberAt, textAt } from '../../model/json.js';
import type { KubeObject, ManagedFieldsEntry } from '../../model/object.js';
import type { Declared } from '../change.js';
import { isKubectl, type Managers } from '../fields/managers.js';
import { isKind } from '../kinds.js';

export const REPLICAS = ['spec', 'replicas'];

function scaledKey({ kind, namespace, name }: Omit<ObjectId, 'group'>): string {
  return `${kind}/${namespace}/${name}`;
}

function targetOf(autoscaler: KubeObject): string {
  const target = at(autoscaler, 'spec', 'scaleTargetRef');
  const namespace = autoscaler.metadata.namespace ?? '';
  return scaledKey({ kind: textAt(target, 'kind') ?? 'Deployment', namespace, name: textAt(target, 'name') ?? '' });
}

function holdsReplicas(entry: ManagedFieldsEntry | undefined): boolean {
  return at(entry?.fieldsV1, 'f:spec', 'f:replicas') !== undefined;
}

/** Tells whose replicas an autoscaler manages. */
export class Autoscalers {
  private readonly declaredTargets: Set<string>;
  private readonly liveIn: (namespace: string) => Promise<KubeObject[] | undefined>;

  /** `isLeaving` tells an autoscaler that this run prunes. */
  constructor(
    cluster: Cluster,
    declared: Declared[],
    private readonly isLeaving: (key: string) => boolean,
  ) {
    const autoscalers = declared.filter(({ id }) =>
      isKind(id, 'HorizontalPodAutoscaler.autoscaling', 'ScaledObject.keda.sh'),
    );
    this.declaredTargets = new Set(autoscalers.map(({ object }) => targetOf(object)));
    this.liveIn = memoized(
      async (namespace) => (await cluster.list(AUTOSCALERS, { namespace }).catch(ignoring(403)))?.items,
    );
  }

  async manage({ id, object }: Declared, live: KubeObject, managers: Managers): Promise<boolean> {
    const [wanted, running] = [numberAt(object, ...REPLICAS), numberAt(live, ...REPLICAS)];
    const holders = managers.otherEntries.filter(holdsReplicas);
    const isOurs = holdsReplicas(managers.ourEntry);
    const isSettled = wanted === undefined ? !isOurs && holders.length === 0 : isOurs && wanted === running;
    if (running === undefined || isSettled) return false;

    const scalers = holders.filter((entry) => entry.subresource === 'scale' && !isKubectl(entry));
    if (scalers.some(({ manager }) => manager !== 'kube-controller-manager')) return true;
    // A HorizontalPodAutoscaler does nothing for a workload that someone has scaled to zero.
    if (running === 0 && wanted && scalers.length === 0) return false;
    if (this.declaredTargets.has(scaledKey(id))) return true;

    const autoscalers = await this.liveIn(id.namespace);
    if (!autoscalers) return scalers.length > 0;
    return autoscalers.some((one) => targetOf(one) === scaledKey(id) && !this.isLeaving(keyOf(idOf(one))));
  }
}
