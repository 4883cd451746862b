// Helm keeps each revision of a release in a Secret, or with HELM_DRIVER=configmap in a ConfigMap:
// https://github.com/helm/helm/tree/main/pkg/storage/driver
import { gunzipSync } from 'node:zlib';
import type { Address, Cluster } from '../cluster/api.js';
import { tryDecodeJson } from '../cluster/codec.js';
import { ignoring } from '../kube/errors.js';
import { CONFIG_MAPS, SECRETS, type Resource } from '../kube/kinds.js';
import { UserError } from '../model/errors.js';
import { listAt, textAt } from '../model/json.js';
import { groupOf, type ObjectId } from '../model/object.js';

/** A record holds at most 1 MiB, which no chart's text unpacks to this much. */
const MOST_UNPACKED_BYTES = 128 * 1024 * 1024;

export interface ReleaseRecord extends Address {
  resource: Resource;
  uid: string;
  createdAt: string;
  revision: number;
  /** `deployed`, `failed`, `superseded`, `pending-upgrade`, `uninstalled` and so on. */
  status: string;
}

/** Newest first. A user who may not list them finds none. */
export async function listRecords(cluster: Cluster, { name, namespace }: Address): Promise<ReleaseRecord[]> {
  const query = { namespace, labelSelector: `owner=helm,name=${name}`, metadataOnly: true };
  const list = async (resource: Resource): Promise<ReleaseRecord[]> => {
    const { items = [] } = (await cluster.list(resource, query).catch(ignoring(403))) ?? {};
    return items.map(({ metadata: { name, uid = '', creationTimestamp: createdAt = '', labels } }) => {
      const [revision, status] = [Number(labels?.version), labels?.status ?? ''];
      return { resource, namespace, name, uid, createdAt, revision, status };
    });
  };
  const records = (await Promise.all([SECRETS, CONFIG_MAPS].map(list))).flat();
  return records.filter(({ revision }) => revision > 0).sort((a, b) => b.revision - a.revision);
}

/** The command that makes Helm forget this one revision. */
export function commandToDelete({ resource, namespace, name }: ReleaseRecord): string {
  return `kubectl delete ${resource.kind.toLowerCase()} ${name} --namespace ${namespace}`;
}

/** The record is JSON, in gzip and base64. A Secret adds its own base64. */
function manifestIn(text: string, { resource }: ReleaseRecord): string | undefined {
  const bytes = Buffer.from(resource === SECRETS ? Buffer.from(text, 'base64').toString() : text, 'base64');
  const release = tryDecodeJson(gunzipSync(bytes, { maxOutputLength: MOST_UNPACKED_BYTES }).toString());
  // Helm leaves an empty manifest out.
  return release === undefined ? undefined : (textAt(release, 'manifest') ?? '');
}

function idsIn(value: unknown): ObjectId[] {
  const [apiVersion, kind] = [textAt(value, 'apiVersion'), textAt(value, 'kind')];
  const [name, namespace = ''] = [textAt(value, 'metadata', 'name'), textAt(value, 'metadata', 'namespace')];
  if (apiVersion && kind && name) return [{ group: groupOf(apiVersion), kind, namespace, name }];
  return listAt(value, 'items').flatMap(idsIn);
}

/**
 * The objects of that revision as its chart wrote them, so the namespace may be empty. Its hooks and the files of
 * `crds/` are not among them. Undefined when the record is gone, or this user may not read it.
 */
export async function readObjectsOf(record: ReleaseRecord, cluster: Cluster): Promise<ObjectId[] | undefined> {
  const [stored, { splitDocuments }, { parseDocument }] = await Promise.all([
    cluster.get(record.resource, record).catch(ignoring(403)),
    import('../files/yaml/split.js'),
    import('../files/yaml/parse.js'),
  ]);
  if (!stored) return undefined;
  try {
    const manifest = manifestIn(textAt(stored, 'data', 'release') ?? '', record);
    if (manifest !== undefined)
      return [...splitDocuments(manifest)].flatMap((text) => idsIn(parseDocument(text, record.name, true).value));
  } catch {
    // Reported below, without a word of the record, which holds secrets.
  }
  throw new UserError(
    `Helm's record ${record.namespace}/${record.name} cannot be decoded. To take the release over without pruning ` +
      `what that revision had, delete the record: ${commandToDelete(record)}`,
  );
}
