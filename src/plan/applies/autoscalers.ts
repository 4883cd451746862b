import type { Cluster } from '../../cluster/api.js';
import { ignoring } from '../../kube/errors.js';
import { isKind } from '../../kube/kinds.js';
import { HPAS } from '../../kube/resources.js';
import { groupBy, memoized } from '../../model/collections.js';
import { idOf, keyOf, type ObjectId } from '../../model/identity.js';
import { at, numberAt, textAt } from '../../model/json.js';
import type { KubeObject, ManagedFieldsEntry } from '../../model/object.js';
import { isKubectl, type Managers } from '../../ssa/managers.js';
import type { Declared } from '../change.js';

export const REPLICAS = ['spec', 'replicas'];

/** Those that scale without a HorizontalPodAutoscaler. Dashboards use the same subresource, and what they do is drift. */
const OTHER_AUTOSCALERS = /keda|scaler|scaling/i;

function scaledKey({ kind, namespace, name }: Omit<ObjectId, 'group'>): string {
  return `${kind}/${namespace}/${name}`;
}

function targetOf(autoscaler: KubeObject): string {
  const target = at(autoscaler, 'spec', 'scaleTargetRef');
  const namespace = autoscaler.metadata.namespace ?? '';
  return scaledKey({ kind: textAt(target, 'kind') ?? 'Deployment', namespace, name: textAt(target, 'name') ?? '' });
}

/** Any other autoscaler does nothing for a workload that someone has scaled to zero. */
function scalesToZero(autoscaler: KubeObject): boolean {
  const kinds = [autoscaler, ...(autoscaler.metadata.ownerReferences ?? [])].map(({ kind }) => kind);
  return kinds.includes('ScaledObject') || numberAt(autoscaler, 'spec', 'minReplicas') === 0;
}

function holdsReplicas(entry: ManagedFieldsEntry | undefined): boolean {
  return at(entry?.fieldsV1, 'f:spec', 'f:replicas') !== undefined;
}

/** Tells whose replicas an autoscaler manages. */
export class Autoscalers {
  private readonly declared: Map<string, KubeObject[]>;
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
    this.declared = groupBy(
      autoscalers.map(({ object }) => object),
      targetOf,
    );
    this.liveIn = memoized(async (namespace) => (await cluster.list(HPAS, { namespace }).catch(ignoring(403)))?.items);
  }

  async manage({ id, object }: Declared, live: KubeObject, managers: Managers): Promise<boolean> {
    const [wanted, running] = [numberAt(object, ...REPLICAS), numberAt(live, ...REPLICAS)];
    const holders = managers.otherEntries.filter(holdsReplicas);
    const isOurs = holdsReplicas(managers.ourEntry);
    const isSettled = wanted === undefined ? !isOurs && holders.length === 0 : isOurs && wanted === running;
    if (running === undefined || isSettled) return false;

    const scalers = holders.filter((entry) => entry.subresource === 'scale' && !isKubectl(entry));
    if (scalers.some(({ manager = '' }) => OTHER_AUTOSCALERS.test(manager))) return true;
    const isInCharge = (autoscaler: KubeObject): boolean =>
      targetOf(autoscaler) === scaledKey(id) && (running > 0 || !wanted || scalesToZero(autoscaler));
    if (this.declared.get(scaledKey(id))?.some(isInCharge)) return true;

    const autoscalers = await this.liveIn(id.namespace);
    if (!autoscalers) return scalers.length > 0;
    return autoscalers.some((one) => isInCharge(one) && !this.isLeaving(keyOf(idOf(one))));
  }
}
