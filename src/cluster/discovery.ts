import type { V1APIGroupList, V1APIResourceList, V1APIVersions } from '@kubernetes/client-node';
import { ApiError } from '../kube/errors.js';
import type { Resource } from '../kube/kinds.js';
import { itemsOf } from '../kube/types.js';
import { at, listAt, textAt, type JsonRecord } from '../model/json.js';
import type { Plain } from '../model/object.js';
import type { ApiGroupVersion, Discovery } from './api.js';
import { versionPath } from './paths.js';

/** Aggregated discovery as of 1.30, as of 1.27, and the plain list of groups before that. */
const ACCEPT = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .concat('application/json')
  .join(',');

type Read = (call: { path: string; accept?: string; acceptsUnavailable?: boolean }) => Promise<JsonRecord>;

interface GroupVersion {
  group: string;
  version: string;
  /** Undefined when it does not answer. */
  kinds: KindEntry[] | undefined;
}

interface KindEntry extends Omit<Resource, 'group' | 'version' | 'subresources'> {
  subresources: { name: string; kind: string }[];
  verbs: unknown[];
}

export async function discover(read: Read): Promise<Discovery> {
  const roots = ['/api', '/apis'].map(async (path) => {
    const root = await read({ path, accept: ACCEPT });
    return root.kind === 'APIGroupDiscoveryList' ? fromAggregated(root) : fromLegacy(root, read);
  });
  return indexOf((await Promise.all(roots)).flat());
}

/** The client has no types for aggregated discovery. A group's versions come in the order that the server prefers. */
function fromAggregated(root: unknown): GroupVersion[] {
  return listAt(root, 'items').flatMap((group) =>
    listAt(group, 'versions').map((entry) => ({
      group: textAt(group, 'metadata', 'name') ?? '',
      version: textAt(entry, 'version') ?? '',
      kinds: at(entry, 'freshness') === 'Stale' ? undefined : listAt(entry, 'resources').map(aggregatedKind),
    })),
  );
}

function aggregatedKind(entry: unknown): KindEntry {
  return {
    kind: textAt(entry, 'responseKind', 'kind') ?? '',
    plural: textAt(entry, 'resource') ?? '',
    namespaced: at(entry, 'scope') === 'Namespaced',
    subresources: listAt(entry, 'subresources').map((each) => ({
      name: textAt(each, 'subresource') ?? '',
      kind: textAt(each, 'responseKind', 'kind') ?? '',
    })),
    verbs: listAt(entry, 'verbs'),
  };
}

function fromLegacy(root: Plain<V1APIVersions & V1APIGroupList>, read: Read): Promise<GroupVersion[]> {
  const core = (root.versions ?? []).map((version) => ({ group: '', version }));
  const named = itemsOf(root.groups).flatMap(({ name = '', preferredVersion, versions }) => {
    const ordered = new Set([preferredVersion, ...itemsOf(versions)].flatMap((entry) => entry?.version ?? []));
    return [...ordered].map((version) => ({ group: name, version }));
  });
  return Promise.all(
    [...core, ...named].map(async (id) => {
      try {
        const list = await read({ path: versionPath(id), acceptsUnavailable: id.group !== '' });
        return { ...id, kinds: legacyKinds(list) };
      } catch (error) {
        if (!(error instanceof ApiError) || id.group === '') throw error;
        return { ...id, kinds: undefined };
      }
    }),
  );
}

/** Subresources are entries of their own here, such as `deployments/scale`. */
function legacyKinds({ resources }: Plain<V1APIResourceList>): KindEntry[] {
  const entries = itemsOf(resources).map(({ name = '', kind = '' }) => ({ path: name.split('/'), kind }));
  return itemsOf(resources)
    .filter(({ name }) => !name?.includes('/'))
    .map(({ name: plural = '', kind = '', namespaced = false, verbs }) => ({
      kind,
      plural,
      namespaced,
      subresources: entries.flatMap(({ path: [parent, name], kind }) =>
        parent === plural && name ? { name, kind } : [],
      ),
      verbs: verbs ?? [],
    }));
}

function entriesOf({ plural, kind, namespaced, subresources }: KindEntry): ApiGroupVersion['resources'] {
  const entries = [{ name: plural, kind }, ...subresources.map((one) => ({ ...one, name: `${plural}/${one.name}` }))];
  return entries.filter((one) => one.kind).map((one) => ({ ...one, namespaced }));
}

function indexOf(groupVersions: GroupVersion[]): Discovery {
  const byKind = new Map<string, Resource[]>();
  for (const { group, version, kinds = [] } of groupVersions) {
    // Where two resources share a kind, the one that stores objects counts.
    const storedFirst = kinds.toSorted((a, b) => +b.verbs.includes('get') - +a.verbs.includes('get'));
    for (const { kind, plural, namespaced, subresources } of storedFirst) {
      const versions = byKind.get(`${group}/${kind}`) ?? [];
      if (!kind || versions.some((known) => known.version === version)) continue;
      byKind.set(`${group}/${kind}`, [
        ...versions,
        { group, version, kind, plural, namespaced, subresources: subresources.map(({ name }) => name) },
      ]);
    }
  }
  const unavailable = new Set(groupVersions.flatMap(({ group, kinds }) => (kinds ? [] : [group])));
  return {
    resources: [...byKind.values()].flat(),
    get groupVersions() {
      return groupVersions.flatMap(({ group, version, kinds }) =>
        kinds ? { group, version, resources: kinds.flatMap(entriesOf) } : [],
      );
    },
    find: (group, kind, version) =>
      byKind.get(`${group}/${kind}`)?.find((each) => !version || each.version === version),
    isAvailable: (group) => !unavailable.has(group),
  };
}
