import type { Cluster, Discovery } from '../cluster/api.js';
import { ApiError } from '../kube/errors.js';
import { holdsData, isCustom, isKind } from '../kube/kinds.js';
import { CRDS, NAMESPACES, PVCS, VOLUMES, type Resource } from '../kube/resources.js';
import { memoized } from '../model/collections.js';
import { groupOf, idOf, matches, nameOf, type ObjectId, type Selector } from '../model/identity.js';
import { textAt } from '../model/json.js';
import type { KubeObject, OwnerReference } from '../model/object.js';
import { listed } from '../model/words.js';

const WHAT_IS_LOST: Record<string, string> = {
  Namespace: 'all that it holds would go with it',
  CustomResourceDefinition: 'every object of its kind would go with it',
};

/** The objects that hold data, by the UID of each object whose deletion would take them along. */
interface Dependents {
  byOwner: Map<string, string[]>;
  /** False when something could not be read. */
  complete: boolean;
}

/** Keeps a deletion or a replacement from destroying data unless `allow-delete` selects the object. */
export class DataGuard {
  private readonly dependentsIn = memoized((namespace) => this.survey(namespace));
  private readonly owners = new Map<string, Promise<KubeObject | undefined>>();

  constructor(
    private readonly cluster: Cluster,
    private readonly discovery: Discovery,
    private readonly allowed: Selector[],
  ) {}

  /** What the deletion would destroy, as a clause. Undefined when it is harmless or allowed. */
  async objectionTo(id: ObjectId, live: KubeObject): Promise<string | undefined> {
    if (this.allowed.some((selector) => matches(selector, id))) return undefined;
    if (holdsData(id)) return WHAT_IS_LOST[id.kind] ?? 'its data would be lost';

    const policy = textAt(live, 'spec', 'persistentVolumeClaimRetentionPolicy', 'whenDeleted');
    const isLikelyOwner = isCustom(id) || (isKind(id, 'StatefulSet.apps') && policy === 'Delete');
    // Looking through every namespace on behalf of a ClusterRole would make the cost follow the cluster's size.
    if (!id.namespace && !isLikelyOwner) return undefined;
    const { byOwner, complete } = await this.dependentsIn(id.namespace);
    const dependents = byOwner.get(live.metadata.uid ?? '');
    if (dependents) return `${listed(dependents.sort(), 5)} would go with it`;
    return isLikelyOwner && !complete ? 'it may own PersistentVolumeClaims, which this user may not list' : undefined;
  }

  private async survey(namespace: string): Promise<Dependents> {
    const dependents: Dependents = { byOwner: new Map(), complete: true };
    const orIncomplete = (error: unknown): undefined => {
      if (!(error instanceof ApiError)) throw error;
      dependents.complete = false;
    };
    const climb = async (name: string, object: KubeObject, seen: Set<string>): Promise<void> => {
      // A pod's claims are its ephemeral volumes, which never outlive it.
      const owners = object.metadata.ownerReferences?.filter(({ kind, uid }) => kind !== 'Pod' && !seen.has(uid));
      for (const owner of owners ?? []) {
        seen.add(owner.uid);
        const names = dependents.byOwner.get(owner.uid) ?? [];
        names.push(name);
        dependents.byOwner.set(owner.uid, names);
        const found = await this.ownerOf(owner, object).catch(orIncomplete);
        if (found) await climb(name, found, seen);
      }
    };
    const resources: Resource[] = namespace ? [PVCS] : [PVCS, VOLUMES, NAMESPACES, CRDS];
    const lists = await Promise.all(
      resources.map((resource) => this.cluster.list(resource, { namespace, metadataOnly: true }).catch(orIncomplete)),
    );
    await Promise.all(
      lists.flatMap((list) => list?.items ?? []).map((item) => climb(nameOf(idOf(item)), item, new Set())),
    );
    return dependents;
  }

  private ownerOf({ apiVersion, kind, name, uid }: OwnerReference, owned: KubeObject): Promise<KubeObject | undefined> {
    const resource = this.discovery.find(groupOf(apiVersion), kind);
    const address = { namespace: owned.metadata.namespace ?? '', name };
    const owner = this.owners.get(uid) ?? (resource ? this.cluster.get(resource, address) : Promise.resolve(undefined));
    this.owners.set(uid, owner);
    return owner;
  }
}
