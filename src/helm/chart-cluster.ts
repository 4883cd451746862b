// What all renders of a chart read from the cluster. Each thing is read once, so that they see the same.
import type { ApiGroupVersion, Cluster } from '../cluster/api.js';
import { isAccessDenied } from '../kube/forbidden.js';
import type { Resource } from '../kube/kinds.js';
import { groupBy } from '../model/collections.js';
import { apiVersionOf, idOf, keyOf, Label, type KubeObject, type ObjectId } from '../model/object.js';
import type { Redactor } from '../model/redactor.js';
import type { ViewSource } from './view.js';

/** An inventory, or its lock, parts or revisions. With Helm there are none, and a chart may look for its own ConfigMap of that name. */
function isOfInventory({ metadata: { name, labels } }: KubeObject): boolean {
  return labels?.[Label.inventoryId] !== undefined || name.includes('.kapply-');
}

export class ChartCluster {
  private readonly objects = new Map<string, Promise<KubeObject | undefined>>();
  private readonly lists = new Map<string, Promise<KubeObject[]>>();

  constructor(
    private readonly cluster: Cluster,
    private readonly namespace: string,
    private readonly redactor: Redactor,
  ) {
    // Asked now, so that the answer travels while Helm starts. Whoever needs it meets any error.
    cluster.version().catch(() => undefined);
  }

  /** Those that the cluster does not serve yet. */
  async unserved(resources: Resource[]): Promise<Resource[]> {
    const discovery = await this.cluster.discover();
    return resources.filter(({ group, kind, version }) => !discovery.find(group, kind, version));
  }

  async readLive(id: ObjectId, apiVersion = ''): Promise<KubeObject | 'forbidden' | undefined> {
    const discovery = await this.cluster.discover();
    const version = apiVersion.split('/').at(-1);
    const resource = discovery.find(id.group, id.kind, version) ?? discovery.find(id.group, id.kind);
    try {
      return resource && (await this.get(resource, id.namespace, id.name));
    } catch (error) {
      if (isAccessDenied(error)) return 'forbidden';
      throw error;
    }
  }

  /** For one render, which sees the `coming` kinds too, with no objects. It notes in `lookups` what it asks for. */
  viewFor(
    coming: Resource[],
    hidden: Promise<readonly string[]>,
    lookups: Map<string, boolean>,
  ): Omit<ViewSource, 'answer'> {
    const isComing = (resource: Resource): boolean =>
      coming.some((one) => apiVersionOf(one) === apiVersionOf(resource) && one.kind === resource.kind);
    const keyFor = ({ group, kind }: Resource, namespace: string, name: string): string =>
      keyOf({ group, kind, namespace: namespace || this.namespace, name });
    const show = (resource: Resource, object: KubeObject, keys: readonly string[]): boolean => {
      const key = keyFor(resource, idOf(object).namespace, object.metadata.name);
      lookups.set(key, !keys.includes(key));
      return !keys.includes(key);
    };
    let groupVersions: Promise<ApiGroupVersion[]> | undefined;
    return {
      version: () => this.cluster.version(),
      groupVersions: () => (groupVersions ??= this.groupVersionsWith(coming)),
      get: async (resource, namespace, name) => {
        const object = isComing(resource) ? undefined : await this.get(resource, namespace, name);
        if (!object) lookups.set(keyFor(resource, namespace, name), false);
        return object && show(resource, object, await hidden) ? object : undefined;
      },
      list: async (resource, namespace) => {
        const keys = await hidden;
        return isComing(resource)
          ? []
          : (await this.list(resource, namespace)).filter((object) => show(resource, object, keys));
      },
    };
  }

  private async groupVersionsWith(coming: Resource[]): Promise<ApiGroupVersion[]> {
    const added = coming.map(({ group, version, plural, kind, namespaced }) => ({
      ...{ group, version },
      resources: [{ name: plural, kind, namespaced }],
    }));
    const all = groupBy([...(await this.cluster.discover()).groupVersions, ...added], apiVersionOf);
    return [...all.values()].map((same) => ({ ...same[0], resources: same.flatMap(({ resources }) => resources) }));
  }

  /** A chart may copy a Secret's values anywhere. */
  private learn(object: KubeObject): KubeObject {
    this.redactor.addSecret(object);
    return object;
  }

  private get(resource: Resource, namespace: string, name: string): Promise<KubeObject | undefined> {
    const key = [apiVersionOf(resource), resource.kind, resource.namespaced && namespace, name].join(' ');
    // A hook with `generateName` has no name yet.
    if (!name) return Promise.resolve(undefined);
    const read =
      this.objects.get(key) ??
      this.cluster
        .get(resource, { namespace, name })
        .then((one) => (one && !isOfInventory(one) ? this.learn(one) : undefined));
    this.objects.set(key, read);
    return read;
  }

  private list(resource: Resource, namespace: string): Promise<KubeObject[]> {
    const key = [apiVersionOf(resource), resource.kind, namespace].join(' ');
    const read =
      this.lists.get(key) ??
      this.cluster
        .list(resource, { namespace })
        .then(({ items }) => items.flatMap((one) => (isOfInventory(one) ? [] : this.learn(one))));
    this.lists.set(key, read);
    return read;
  }
}
