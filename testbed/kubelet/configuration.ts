import type { V1ConfigMap } from '@kubernetes/client-node';
import type { Client } from '../client.js';
import type { Container, Pod } from './types.js';

/** A missing ConfigMap, Secret or key, in the kubelet's words. */
export class Missing extends Error {}

type Kind = 'ConfigMap' | 'Secret';

/** What the many ways to name a ConfigMap or a Secret have between them. */
interface Reference {
  name?: string;
  secretName?: string;
  key?: string;
  items?: { key: string }[];
  optional?: boolean;
}

/** Undefined when an optional object is missing. */
async function dataOf(
  client: Client,
  pod: Pod,
  kind: Kind,
  ref: Reference = {},
): Promise<Record<string, string> | undefined> {
  const name = ref.name ?? ref.secretName;
  const metadata = { name, namespace: pod.metadata.namespace };
  const object = (await client.get({ apiVersion: 'v1', kind, metadata })) as V1ConfigMap | undefined;
  if (!object && ref.optional) return undefined;
  if (!object) throw new Missing(`${kind.toLowerCase()} "${name}" not found`);
  const entries = Object.entries({ ...object.data, ...object.binaryData });
  const decode = (value: string): string => (kind === 'Secret' ? Buffer.from(value, 'base64').toString() : value);
  return Object.fromEntries(entries.map(([key, value]) => [key, decode(value)]));
}

function sourceOf(configMap?: Reference, secret?: Reference): [Kind, Reference | undefined] {
  return configMap ? ['ConfigMap', configMap] : ['Secret', secret];
}

export async function environmentOf(client: Client, pod: Pod, container: Container): Promise<Record<string, string>> {
  const environment: Record<string, string> = {};
  for (const { configMapRef, secretRef, prefix = '' } of container.envFrom ?? []) {
    const data = await dataOf(client, pod, ...sourceOf(configMapRef, secretRef));
    for (const [key, value] of Object.entries(data ?? {})) environment[prefix + key] = value;
  }
  for (const { name, value = '', valueFrom } of container.env ?? []) {
    const [kind, ref] = sourceOf(valueFrom?.configMapKeyRef, valueFrom?.secretKeyRef);
    const found = ref ? (await dataOf(client, pod, kind, ref))?.[ref.key ?? ''] : value;
    if (found !== undefined) environment[name] = found;
    else if (ref && !ref.optional) {
      throw new Missing(`couldn't find key ${ref.key} in ${kind} ${pod.metadata.namespace}/${ref.name}`);
    }
  }
  return environment;
}

export async function mountVolumes(client: Client, pod: Pod): Promise<void> {
  const containers = [...(pod.spec.initContainers ?? []), ...pod.spec.containers];
  const mounted = containers.flatMap((container) => container.volumeMounts ?? []).map((mount) => mount.name);
  for (const volume of pod.spec.volumes ?? []) {
    // The token volume that admission adds to every pod would cost a request each and never fails.
    if (!mounted.includes(volume.name) || volume.name.startsWith('kube-api-access-')) continue;
    try {
      for (const source of volume.projected?.sources ?? [volume]) await mountSource(client, pod, source);
    } catch (error) {
      if (!(error instanceof Missing)) throw error;
      throw new Missing(`MountVolume.SetUp failed for volume "${volume.name}" : ${error.message}`);
    }
  }
}

async function mountSource(
  client: Client,
  pod: Pod,
  source: { configMap?: Reference; secret?: Reference },
): Promise<void> {
  const [kind, ref] = sourceOf(source.configMap, source.secret);
  if (!ref || ref.optional) return;
  const data = await dataOf(client, pod, kind, ref);
  const absent = ref.items?.find((item) => data?.[item.key] === undefined);
  if (!absent) return;
  const what = kind === 'Secret' ? 'references non-existent secret' : 'configmap references non-existent config';
  throw new Missing(`${what} key: ${absent.key}`);
}
