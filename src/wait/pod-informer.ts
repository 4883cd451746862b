import type { Cluster, ObjectList, Query } from '../cluster/api.js';
import type { Evidence } from '../health/diagnosis/evidence.js';
import { indexPods, type PodIndex } from '../health/rollout-pods.js';
import { ignoring } from '../kube/errors.js';
import { isKind, PODS, REPLICA_SETS, type Resource } from '../kube/kinds.js';
import { batchesBySelector, podQueryOf, type OwnerBatch } from '../kube/selectors.js';
import type { Pod, PodOwner, ReplicaSet } from '../kube/types.js';
import { groupBy } from '../model/collections.js';
import type { KubeObject } from '../model/object.js';
import { isOlder, listAndWatch } from './list-and-watch.js';

const POLL_MS = 1000;

export interface InformerRequest {
  owner: PodOwner;
  grant: (informer: PodInformer) => void;
}

/** Starts as few informers as will cover the workloads. */
export function startPodInformers(cluster: Cluster, evidence: Evidence, requests: InformerRequest[]): void {
  const byOwner = groupBy(requests, ({ owner }) => owner);
  for (const batch of batchesBySelector(requests.map(({ owner }) => owner))) {
    const informer = new PodInformer(cluster, evidence, batch);
    for (const owner of batch) for (const { grant } of byOwner.get(owner) ?? []) grant(informer);
  }
}

/** A cache of the pods and ReplicaSets of a batch of workloads, kept current until each workload has released it. */
export class PodInformer {
  private readonly stopper = new AbortController();
  private readonly unlisted = new Set<Resource>();
  private readonly forbidden = new Set<Resource>();
  private readonly pods = new Map<string, Pod>();
  private readonly replicaSets = new Map<string, ReplicaSet>();
  private index?: PodIndex;
  private users: number;

  constructor(
    private readonly cluster: Cluster,
    private readonly evidence: Evidence,
    owners: OwnerBatch,
  ) {
    this.users = owners.length;
    this.sync(PODS, podQueryOf(owners), this.pods);
    if (isKind(owners[0], 'Deployment.apps')) this.sync(REPLICA_SETS, podQueryOf(owners), this.replicaSets);
  }

  /** Undefined until the first lists are in. It gives the same value until something changes. */
  current(): PodIndex | undefined {
    if (this.unlisted.size > 0) return undefined;
    this.index ??= indexPods(
      this.pods.values(),
      this.forbidden.has(REPLICA_SETS) ? undefined : this.replicaSets.values(),
    );
    return this.index;
  }

  release(): void {
    if (--this.users === 0) this.stopper.abort();
  }

  private sync<T extends KubeObject>(resource: Resource<T>, query: Query, cache: Map<string, T>): void {
    const { signal } = this.stopper;
    /** How far the cache has got. Beside a watch that lags, an event and a list may each be the older one. */
    let version: string | undefined;
    const replace = ({ items, resourceVersion }: ObjectList<T>): boolean => {
      const isKnown = ({ metadata }: T): boolean =>
        cache.get(metadata.name)?.metadata.resourceVersion === metadata.resourceVersion;
      version = resourceVersion;
      if (items.length === cache.size && items.every(isKnown)) return false;
      cache.clear();
      for (const item of items) cache.set(item.metadata.name, item);
      this.index = undefined;
      return true;
    };
    const list = async (): Promise<string | undefined> => {
      if (this.forbidden.has(resource)) return undefined;
      const found = await this.cluster.list(resource, { ...query, signal }).catch(ignoring(403));
      if (!found) this.forbidden.add(resource);
      if (this.forbidden.has(PODS)) this.evidence.warnForbidden('list pods');
      replace(found ?? { items: [], resourceVersion: '' });
      this.unlisted.delete(resource);
      return found?.resourceVersion;
    };
    const resync = async (): Promise<boolean> => {
      const found = await this.cluster.list(resource, { ...query, signal });
      return !isOlder(found.resourceVersion, version) && replace(found);
    };
    const watch = (resourceVersion: string, onEvent: () => void): Promise<void> =>
      this.cluster.watch(resource, { ...query, signal, resourceVersion }, ({ type, object }) => {
        if (isOlder(object.metadata.resourceVersion, version)) return;
        onEvent();
        version = object.metadata.resourceVersion;
        if (type === 'DELETED') cache.delete(object.metadata.name);
        else cache.set(object.metadata.name, object);
        this.index = undefined;
      });
    this.unlisted.add(resource);
    void listAndWatch({ list, watch, resync, pause: () => POLL_MS }, signal);
  }
}
