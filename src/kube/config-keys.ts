// Which keys of which ConfigMaps and Secrets a pod reads.
import { at } from '../model/json.js';
import type { KubeObject } from '../model/object.js';
import { containersOf } from './pods.js';
import { itemsOf, stringOf, type PodSpec } from './types.js';

/** What the many ways to name a ConfigMap or a Secret have between them. */
interface ConfigReference {
  kind: 'ConfigMap' | 'Secret';
  name?: string;
  /** The container starts without it. */
  optional?: boolean;
  key?: string;
  items?: { key?: string; path?: string }[];
}

/** One place where a pod reads a ConfigMap or a Secret. */
export interface ConfigRead extends ConfigReference {
  /** The kubelet updates the files of a `volume`. The others are read once, when a container starts. */
  via: 'env' | 'subPath' | 'volume';
  /** Undefined for all of them. */
  keys?: (string | undefined)[];
}

type Unnamed = Omit<ConfigReference, 'kind'> | undefined;

function referencesIn(configMap: Unnamed, secret: Unnamed): ConfigReference[] {
  const both: ConfigReference[] = [
    { ...configMap, kind: 'ConfigMap' },
    { ...secret, kind: 'Secret' },
  ];
  return both.filter(({ name }) => name);
}

export function sourcesOfVolume(spec: PodSpec, volumeName: string | undefined): ConfigReference[] {
  const { configMap, secret, projected } = itemsOf(spec.volumes).find(({ name }) => name === volumeName) ?? {};
  return [
    ...referencesIn(configMap, { ...secret, name: secret?.secretName }),
    ...itemsOf(projected?.sources).flatMap((source) => referencesIn(source.configMap, source.secret)),
  ];
}

/** Without `items` each key is a file of its own name. A `subPath` is one file, or a folder of them. */
function mountedKeysOf({ items }: ConfigReference, subPath = ''): ConfigRead['keys'] {
  const segmentsOf = (path = ''): string[] => path.split('/').filter((segment) => segment && segment !== '.');
  const mounted = segmentsOf(subPath);
  if (itemsOf(items).length === 0) return mounted.length > 0 ? [mounted.join('/')] : undefined;
  return itemsOf(items)
    .filter(({ path }) => mounted.every((segment, depth) => segmentsOf(stringOf(path))[depth] === segment))
    .map(({ key }) => key);
}

export function configReadsOf(spec: PodSpec): ConfigRead[] {
  return containersOf(spec).flatMap(({ env, envFrom, volumeMounts }): ConfigRead[] => [
    ...itemsOf(envFrom)
      .flatMap(({ configMapRef, secretRef }) => referencesIn(configMapRef, secretRef))
      .map((source): ConfigRead => ({ ...source, via: 'env' })),
    ...itemsOf(env)
      .flatMap(({ valueFrom }) => referencesIn(valueFrom?.configMapKeyRef, valueFrom?.secretKeyRef))
      .map((source): ConfigRead => ({ ...source, via: 'env', keys: [source.key] })),
    ...itemsOf(volumeMounts).flatMap(({ name, subPath, subPathExpr }) =>
      sourcesOfVolume(spec, name).map((source): ConfigRead => {
        const via = subPath || subPathExpr ? 'subPath' : 'volume';
        return { ...source, via, keys: mountedKeysOf(source, stringOf(subPath)) };
      }),
    ),
  ]);
}

export function hasKey(config: KubeObject, key: string): boolean {
  return at(config, 'data', key) !== undefined || at(config, 'binaryData', key) !== undefined;
}

/** Whether the kubelet holds the container back until this object, or its key, exists. It then starts by itself. */
export function isWaitingFor(read: ConfigRead, key: string, config: KubeObject | undefined): boolean {
  const namesKey = read.key !== undefined || itemsOf(read.items).length > 0;
  return read.optional !== true && (!config || (namesKey && !hasKey(config, key)));
}
