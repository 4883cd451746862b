import type { Cluster, Query } from '../../cluster/api.js';
import { ignoring } from '../../kube/errors.js';
import { DAEMON_SETS, DEPLOYMENTS, isCustom, isKind, JOBS, PODS, REPLICA_SETS } from '../../kube/kinds.js';
import { STATEFUL_SETS, type Resource } from '../../kube/kinds.js';
import { NOT_ENDED, ownsPods } from '../../kube/pods.js';
import { batchesBySelector, podQueryOf, type OwnerBatch } from '../../kube/selectors.js';
import { groupBy, memoized } from '../../model/collections.js';
import { groupOf, type KubeObject, type OwnerReference } from '../../model/object.js';
import { builtInHealth } from '../assess.js';
import type { Assessment } from '../diagnosis/causes.js';
import type { Evidence } from '../diagnosis/evidence.js';
import { ready } from '../health.js';
import { indexPods, rolloutOf, type PodIndex } from '../rollout-pods.js';

/** What an operator may make. ReplicaSets are many, so they are listed only when a pod leads to one. */
const ALWAYS_LISTED: Resource[] = [DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS, JOBS, PODS];
/** Knative has two between a Service and its Deployment. */
const MOST_INTERMEDIATE_OWNERS = 3;
const MOST_READ_BY_NAME = 10;

/** The lists of one namespace. What is forbidden counts as empty, and is not asked for again. */
export class NamespaceLists {
  private readonly unreadable = new Set<string>();

  constructor(
    private readonly cluster: Cluster,
    private readonly evidence: Evidence,
    private readonly namespace: string,
  ) {}

  async list<T extends KubeObject>(resource: Resource<T>, query: Query): Promise<T[] | undefined> {
    const key = `${resource.plural}.${resource.group}`;
    if (this.unreadable.has(key)) return undefined;
    const scoped = { ...query, namespace: this.namespace };
    // Someone else's kind may have a conversion webhook that is down, which must not hold up this deploy.
    const items = isCustom(resource)
      ? await this.evidence.list(resource, scoped)
      : (await this.cluster.list(resource, scoped).catch(ignoring(403, 404, 405)))?.items;
    if (!items) this.unreadable.add(key);
    return items;
  }

  /** The kind of an owner that may itself belong to a custom resource, if the server has it in this namespace. */
  async intermediateKindOf(owner: OwnerReference, owned: KubeObject): Promise<Resource | undefined> {
    const kind = { group: groupOf(owner.apiVersion), kind: owner.kind };
    // Only the Deployment controller sets this label.
    if (isKind(kind, 'ReplicaSet.apps')) return owned.metadata.labels?.['pod-template-hash'] ? undefined : REPLICA_SETS;
    const resource = isCustom(kind) ? (await this.cluster.discover()).find(kind.group, kind.kind) : undefined;
    return resource?.namespaced ? resource : undefined;
  }
}

/** As few queries as will find these objects, and few others. */
function queriesFor(objects: [KubeObject, ...KubeObject[]]): Query[] {
  const terms = Object.entries(objects[0].metadata.labels ?? {}).flatMap(([key, value]) => {
    const values = objects.map(({ metadata }) => metadata.labels?.[key]);
    return values.includes(undefined) ? [] : values.every((each) => each === value) ? `${key}=${value}` : key;
  });
  const isNarrow = objects.length > 1 && terms.some((term) => term.includes('='));
  if (isNarrow || objects.length > MOST_READ_BY_NAME) return [{ labelSelector: terms.join(',') }];
  return objects.map(({ metadata }) => ({ fieldSelector: `metadata.name=${metadata.name}` }));
}

/** The objects of one kind that one kind of owner has: one operator made them, so they have labels in common. */
function familyOf({ kind, metadata }: KubeObject): string {
  return [kind, ...(metadata.ownerReferences ?? []).map((owner) => `${owner.apiVersion}/${owner.kind}`)].join();
}

/**
 * Who owns what in one namespace at one moment, from metadata alone. Whole objects are read only when they are asked
 * for, each together with those of the same operator, so that the requests do not grow with the number of resources.
 */
export class OwnerGraph {
  private readonly owned = new Map<string | undefined, KubeObject[]>();
  private readonly families: Map<string, [KubeObject, ...KubeObject[]]>;
  private readonly resources = new Map<string, Resource>();
  private readonly batches = new Map<string | undefined, OwnerBatch>();

  private constructor(
    private readonly lists: NamespaceLists,
    listed: Map<Resource, KubeObject[]>,
  ) {
    const objects = [...listed.values()].flat();
    for (const resource of listed.keys()) if (!isCustom(resource)) this.resources.set(resource.kind, resource);
    for (const object of objects) {
      for (const { uid } of object.metadata.ownerReferences ?? []) {
        if (!this.owned.get(uid)?.push(object)) this.owned.set(uid, [object]);
      }
    }
    this.families = groupBy(objects, familyOf);
  }

  /** `awaited` has the UIDs of the resources that are asked about. Their own owners are of no interest. */
  static async read(lists: NamespaceLists, awaited: { has(uid: string): boolean }): Promise<OwnerGraph> {
    const listed = new Map<Resource, KubeObject[]>();
    let kinds = ALWAYS_LISTED;
    for (let depth = 0; kinds.length > 0 && depth <= MOST_INTERMEDIATE_OWNERS; depth++) {
      const next = new Set<Resource>();
      const list = async (resource: Resource): Promise<void> => {
        const fieldSelector = resource === PODS ? NOT_ENDED : undefined;
        const items = (await lists.list(resource, { metadataOnly: true, fieldSelector })) ?? [];
        const owned = items.filter(({ metadata }) => metadata.ownerReferences && !metadata.deletionTimestamp);
        listed.set(resource, owned);
        for (const object of owned) {
          for (const owner of object.metadata.ownerReferences ?? []) {
            const kind = awaited.has(owner.uid) ? undefined : await lists.intermediateKindOf(owner, object);
            if (kind) next.add(kind);
          }
        }
      };
      await Promise.all(kinds.map(list));
      kinds = [...next].filter((kind) => !listed.has(kind));
    }
    return new OwnerGraph(lists, listed);
  }

  /** Their metadata. What is being deleted is left out. */
  ownedBy({ metadata }: KubeObject): KubeObject[] {
    return this.owned.get(metadata.uid) ?? [];
  }

  /** The health of a workload or a pod that `ownedBy` gave. Undefined if it has gone since. */
  async assess(listed: KubeObject): Promise<Assessment | undefined> {
    const object = (await this.readFamily(familyOf(listed))).get(listed.metadata.uid);
    if (!object) return undefined;
    const batch = this.batches.get(object.metadata.uid);
    const { podFailures } = rolloutOf(object, batch && (await this.readPods(batch)));
    return { object, health: builtInHealth(object) ?? ready(), podFailures };
  }

  private readonly readFamily = memoized(async (family: string): Promise<Map<string | undefined, KubeObject>> => {
    const members = this.families.get(family);
    const resource = members && this.resources.get(members[0].kind);
    if (!resource) return new Map();
    const found = await Promise.all(queriesFor(members).map((query) => this.lists.list(resource, query)));
    const objects = found.flatMap((items) => items ?? []).filter((object) => familyOf(object) === family);
    // The pods of a workload that is ready need no reading.
    const unready = objects.filter(ownsPods).filter((workload) => builtInHealth(workload)?.state !== 'ready');
    for (const batch of batchesBySelector(unready))
      for (const { metadata } of batch) this.batches.set(metadata.uid, batch);
    return new Map(objects.map((object) => [object.metadata.uid, object]));
  });

  private readonly readPods = memoized(async (batch: OwnerBatch): Promise<PodIndex> => {
    const query = podQueryOf(batch);
    const [pods, replicaSets] = await Promise.all([
      this.lists.list(PODS, query),
      isKind(batch[0], 'Deployment.apps') ? this.lists.list(REPLICA_SETS, query) : undefined,
    ]);
    return indexPods(pods, replicaSets);
  });
}
