import { ApiError } from '../kube/errors.js';
import type { Resource } from '../kube/resources.js';
import { at, listAt, textAt } from '../model/json.js';
import type { Discovery } from './api.js';
import { versionPath } from './paths.js';

/** Aggregated discovery as of 1.30, as of 1.27, and the plain list of groups before that. */
const ACCEPT = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .concat('application/json')
  .join(',');

type Read = (call: { path: string; accept?: string; acceptsUnavailable?: boolean }) => Promise<unknown>;

interface GroupVersion {
  group: string;
  version: string;
  /** Undefined when it does not answer. */
  kinds: Kind[] | undefined;
}

interface Kind extends Omit<Resource, 'group' | 'version'> {
  verbs: unknown[];
}

export async function discover(read: Read): Promise<Discovery> {
  const roots = ['/api', '/apis'].map(async (path) => {
    const root = await read({ path, accept: ACCEPT });
    return at(root, 'kind') === 'APIGroupDiscoveryList' ? fromAggregated(root) : fromLegacy(root, read);
  });
  return indexOf((await Promise.all(roots)).flat());
}

/** A group's versions come in the order that the server prefers. */
function fromAggregated(root: unknown): GroupVersion[] {
  return listAt(root, 'items').flatMap((group) =>
    listAt(group, 'versions').map((entry) => ({
      group: textAt(group, 'metadata', 'name') ?? '',
      version: textAt(entry, 'version') ?? '',
      kinds: at(entry, 'freshness') === 'Stale' ? undefined : listAt(entry, 'resources').map(aggregatedKind),
    })),
  );
}

function aggregatedKind(entry: unknown): Kind {
  return {
    kind: textAt(entry, 'responseKind', 'kind') ?? '',
    plural: textAt(entry, 'resource') ?? '',
    namespaced: at(entry, 'scope') === 'Namespaced',
    subresources: listAt(entry, 'subresources').flatMap((each) => textAt(each, 'subresource') ?? []),
    verbs: listAt(entry, 'verbs'),
  };
}

function fromLegacy(root: unknown, read: Read): Promise<GroupVersion[]> {
  const core = listAt(root, 'versions').map((version) => ({ group: '', version: String(version) }));
  const named = listAt(root, 'groups').flatMap((group) => {
    const entries = [at(group, 'preferredVersion'), ...listAt(group, 'versions')];
    const versions = new Set(entries.flatMap((entry) => textAt(entry, 'version') ?? []));
    return [...versions].map((version) => ({ group: textAt(group, 'name') ?? '', version }));
  });
  return Promise.all(
    [...core, ...named].map(async (id) => {
      try {
        return {
          ...id,
          kinds: legacyKinds(await read({ path: versionPath(id), acceptsUnavailable: id.group !== '' })),
        };
      } catch (error) {
        if (!(error instanceof ApiError) || id.group === '') throw error;
        return { ...id, kinds: undefined };
      }
    }),
  );
}

/** Subresources are entries of their own here, such as `deployments/scale`. */
function legacyKinds(list: unknown): Kind[] {
  const entries = listAt(list, 'resources').map((entry) => ({ entry, path: (textAt(entry, 'name') ?? '').split('/') }));
  return entries
    .filter(({ path }) => path.length === 1)
    .map(({ entry, path: [plural = ''] }) => ({
      kind: textAt(entry, 'kind') ?? '',
      plural,
      namespaced: at(entry, 'namespaced') === true,
      subresources: entries.flatMap(({ path }) => (path[0] === plural ? path.slice(1) : [])),
      verbs: listAt(entry, 'verbs'),
    }));
}

function indexOf(groupVersions: GroupVersion[]): Discovery {
  const byKind = new Map<string, Resource[]>();
  for (const { group, version, kinds = [] } of groupVersions) {
    // Where two resources share a kind, the one that stores objects counts.
    const storedFirst = kinds.toSorted((a, b) => +b.verbs.includes('get') - +a.verbs.includes('get'));
    for (const { kind, plural, namespaced, subresources } of storedFirst) {
      const versions = byKind.get(`${group}/${kind}`) ?? [];
      if (!kind || versions.some((known) => known.version === version)) continue;
      byKind.set(`${group}/${kind}`, [...versions, { group, version, kind, plural, namespaced, subresources }]);
    }
  }
  const unavailable = new Set(groupVersions.flatMap(({ group, kinds }) => (kinds ? [] : [group])));
  return {
    resources: [...byKind.values()].flat(),
    find: (group, kind, version) =>
      byKind.get(`${group}/${kind}`)?.find((each) => !version || each.version === version),
    isAvailable: (group) => !unavailable.has(group),
  };
}
