import type { Cluster } from '../cluster/api.js';
import type { Evidence } from '../health/diagnosis/evidence.js';
import {
  podSelectorOf,
  rolloutPodsOf,
  selectorShapeOf,
  surroundingsOf,
  type Surroundings,
} from '../health/rollout-pods.js';
import { hasCode } from '../kube/errors.js';
import { PODS, REPLICA_SETS, type Resource } from '../kube/resources.js';
import { groupBy } from '../model/collections.js';
import type { KubeObject } from '../model/object.js';
import { stayCurrent } from './stay-current.js';

type Workloads = [KubeObject, ...KubeObject[]];

/** Keeps a shared selector within the length of URL that proxies take. */
const MOST_PER_FEED = 40;
const POLL_MS = 1000;

function queryFor(workloads: Workloads): { namespace?: string; labelSelector: string } {
  return { namespace: workloads[0].metadata.namespace, labelSelector: podSelectorOf(workloads) };
}

/** The rollout's pods, by one look. */
export async function readRolloutPods(evidence: Evidence, workload: KubeObject): Promise<KubeObject[]> {
  const query = queryFor([workload]);
  const [pods, sets] = await Promise.all([
    evidence.list(PODS, query, 'list pods'),
    workload.kind === 'Deployment' ? evidence.list(REPLICA_SETS, query) : undefined,
  ]);
  return rolloutPodsOf(workload, surroundingsOf(pods ?? [], sets));
}

/** The pods of a few workloads with like selectors, kept current until each workload has let go. */
export class PodFeed {
  private readonly found = new Map<Resource, Map<string, KubeObject> | 'forbidden'>();
  private readonly stopper = new AbortController();
  private surroundings: Surroundings | undefined;
  private users: number;

  private constructor(
    private readonly cluster: Cluster,
    private readonly evidence: Evidence,
    private readonly workloads: Workloads,
  ) {
    this.users = workloads.length;
    this.mirror(PODS);
    if (workloads[0].kind === 'Deployment') this.mirror(REPLICA_SETS);
  }

  /** As few feeds as will cover the workloads. */
  static startFor(cluster: Cluster, evidence: Evidence, workloads: KubeObject[]): Map<KubeObject, PodFeed> {
    const feeds = new Map<KubeObject, PodFeed>();
    const groups = groupBy(workloads, (each) => `${each.kind}/${each.metadata.namespace}/${selectorShapeOf(each)}`);
    for (const group of groups.values()) {
      for (let start = 0; start < group.length; start += MOST_PER_FEED) {
        const batch = group.slice(start, start + MOST_PER_FEED) as Workloads;
        const feed = new PodFeed(cluster, evidence, batch);
        for (const workload of batch) feeds.set(workload, feed);
      }
    }
    return feeds;
  }

  /** Undefined until they are known. The value stays the same one until something changes. */
  current(): Surroundings | undefined {
    const [pods, sets] = [this.found.get(PODS), this.found.get(REPLICA_SETS)];
    if (!pods || (!sets && this.workloads[0].kind === 'Deployment')) return undefined;
    const listed = (objects: typeof sets): Iterable<KubeObject> | undefined =>
      objects === 'forbidden' ? undefined : objects?.values();
    return (this.surroundings ??= surroundingsOf(listed(pods) ?? [], listed(sets)));
  }

  release(): void {
    if (--this.users === 0) this.stopper.abort();
  }

  private mirror(resource: Resource): void {
    const query = { ...queryFor(this.workloads), signal: this.stopper.signal };
    let objects = new Map<string, KubeObject>();
    const publish = (found: typeof objects | 'forbidden'): void => {
      this.found.set(resource, found);
      this.surroundings = undefined;
    };
    const read = async (): Promise<string | undefined> => {
      if (this.found.get(resource) === 'forbidden') return undefined;
      try {
        const { items, resourceVersion } = await this.cluster.list(resource, query);
        publish((objects = new Map(items.map((item) => [item.metadata.name, item]))));
        return resourceVersion;
      } catch (error) {
        if (!hasCode(error, 403)) throw error;
        if (resource === PODS) this.evidence.noteRefusal('list pods');
        publish('forbidden');
        return undefined;
      }
    };
    const watch = (resourceVersion: string): Promise<void> =>
      this.cluster.watch(resource, { ...query, resourceVersion }, ({ type, object }) => {
        if (type === 'DELETED') objects.delete(object.metadata.name);
        else objects.set(object.metadata.name, object);
        publish(objects);
      });
    void stayCurrent({ read, watch, pause: () => POLL_MS }, query.signal);
  }
}
