import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../../cluster/api.js';
import { isCustom, isKind } from '../../kube/kinds.js';
import { groupBy, memoized } from '../../model/collections.js';
import { textAt } from '../../model/json.js';
import { appliedAt, type KubeObject } from '../../model/object.js';
import type { Assessment } from '../diagnosis/causes.js';
import type { Evidence } from '../diagnosis/evidence.js';
import { POD_HASH_LABEL, podHashOf } from '../progressive/argo-rollout.js';
import { ROLLOUT } from '../progressive/controllers.js';
import { runsToAnEnd } from './owned-health.js';
import { NamespaceLists, OwnerGraph } from './owner-graph.js';

/** Each read of a namespace comes this much later than the one before, so that a large deploy shares them. */
const SPACING_STEP_MS = 100;
const LONGEST_SPACING_MS = 2000;

interface Read {
  number: number;
  /** Infinity until it starts. */
  startedAt: number;
  graph: Promise<OwnerGraph>;
}

export function createdAt({ metadata }: KubeObject): number {
  return Date.parse(metadata.creationTimestamp ?? '') || 0;
}

function newestOf(objects: KubeObject[]): KubeObject[] {
  const last = objects.reduce((time, object) => Math.max(time, createdAt(object)), 0);
  return objects.filter((object) => createdAt(object) === last);
}

/** Leaves out the old side of a rollout. */
function currentOf(owned: KubeObject[], resource: KubeObject): KubeObject[] {
  if (isKind(resource, ROLLOUT)) {
    const isCurrent = ({ metadata }: KubeObject): boolean => metadata.labels?.[POD_HASH_LABEL] === podHashOf(resource);
    return owned.filter((object) => isKind(object, 'ReplicaSet.apps') && isCurrent(object));
  }
  return [...groupBy(owned, ({ apiVersion, kind }) => `${apiVersion}/${kind}`).values()].flatMap((siblings) => {
    // Siblings of any other kind, such as shards, run side by side.
    return /(Revision|ReplicaSet)$/.test(siblings[0].kind) ? newestOf(siblings) : siblings;
  });
}

/** The workloads and the pods that a resource owns, itself or through other custom resources. */
function workloadsOf(resource: KubeObject, graph: OwnerGraph): KubeObject[] {
  const reached = new Set([resource]);
  for (const owner of reached)
    if (isCustom(owner)) for (const owned of currentOf(graph.ownedBy(owner), resource)) reached.add(owned);
  return [...reached].filter((object) => !isCustom(object));
}

/** Finds what the custom resources of one run own. All those of a namespace share each read. */
export class Ownership {
  /** When kapply last changed each resource, by its UID. A later look may be at a copy without managed fields. */
  private readonly awaited = new Map<string | undefined, number>();
  private readonly lastReads = new Map<string, Read>();
  private readonly listsOf: (namespace: string) => NamespaceLists;

  constructor(
    cluster: Cluster,
    evidence: Evidence,
    private readonly signal: AbortSignal,
    /** Where a cluster-wide resource that names no namespace may have its workloads. */
    private readonly defaultNamespace: string | undefined,
  ) {
    this.listsOf = memoized((namespace) => new NamespaceLists(cluster.withSignal(signal), evidence, namespace));
  }

  /** As they are at `since` or later. */
  async assessOwnedBy(resource: KubeObject, since: number): Promise<Assessment[]> {
    const { metadata, spec } = resource;
    const namespace =
      metadata.namespace || textAt(spec, 'targetNamespace') || textAt(spec, 'namespace') || this.defaultNamespace;
    if (!namespace) return [];
    const changedAt = Math.max(appliedAt(resource), this.awaited.get(metadata.uid) ?? 0);
    this.awaited.set(metadata.uid, changedAt);
    const graph = await this.graphOf(namespace, since);
    const isOfEarlierSpec = (object: KubeObject): boolean => runsToAnEnd(object) && createdAt(object) < changedAt;
    // Metadata tells that of a Job, which saves reading it, but not of a pod.
    const listed = workloadsOf(resource, graph).filter((object) => !isOfEarlierSpec(object));
    const assessments = await Promise.all(listed.map((object) => graph.assess(object)));
    return assessments.flatMap((one) => (one && !isOfEarlierSpec(one.object) ? one : []));
  }

  private graphOf(namespace: string, since: number): Promise<OwnerGraph> {
    const last = this.lastReads.get(namespace);
    if (last && last.startedAt >= since) return last.graph;
    const start = async (): Promise<OwnerGraph> => {
      await last?.graph.catch(() => undefined);
      const dueAt = last ? last.startedAt + Math.min(last.number * SPACING_STEP_MS, LONGEST_SPACING_MS) : 0;
      if (dueAt > Date.now()) await sleep(dueAt - Date.now(), undefined, { signal: this.signal });
      read.startedAt = Date.now();
      return OwnerGraph.read(this.listsOf(namespace), this.awaited);
    };
    const read: Read = { number: (last?.number ?? 0) + 1, startedAt: Infinity, graph: start() };
    this.lastReads.set(namespace, read);
    return read.graph;
  }
}
