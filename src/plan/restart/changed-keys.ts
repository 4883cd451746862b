// The keys that a plan changes in ConfigMaps and Secrets, and those of them that a workload's pods have read.
import type { RestartCause } from '../../inventory/inventory.js';
import { configReadsOf, isWaitingFor, type ConfigRead } from '../../kube/config-keys.js';
import { podTemplatesOf, runsToCompletion } from '../../kube/pods.js';
import { hasOldPods, hasReadyPods } from '../../kube/rollout.js';
import { groupBy } from '../../model/collections.js';
import { at, formatPath, recordAt } from '../../model/json.js';
import { idOf, keyOf, nameOf, type KubeObject } from '../../model/object.js';
import { listed } from '../../model/text.js';
import { isApply, type Change } from '../change.js';

export interface ConfigChange {
  /** As it will be or, if it is pruned, as it was. */
  object: KubeObject;
  live: KubeObject | undefined;
  /** Variables are read from `data` alone. */
  keys: Record<'data' | 'binaryData', string[]>;
  isPruned: boolean;
  /** It, or a key of it, was deleted by hand. */
  wasLost: boolean;
  /** Whether what it lacks now may get other values than the last deploy gave it. */
  hasNewValues: () => boolean;
  /** The key of the change that has yet to get its values from the cluster. Until then the keys only may change. */
  awaits?: string;
}

/** The changed keys of one ConfigMap or Secret that one workload reads. */
export interface ChangedRead extends ConfigChange {
  /** Those that a container reads when it starts. */
  readOnce: string[];
  /** Those and the files of volumes. */
  read: string[];
}

/** With `isUnknown`, every key of the live object counts. */
export function changedKeysOf(change: Change, { live = change.live, isUnknown = false } = {}): ConfigChange['keys'] {
  const paths = new Set(change.diff.filter(({ op }) => op !== 'extra').map(({ path }) => path));
  const keysIn = (field: string): string[] => {
    const [before, after] = [recordAt(live, field), recordAt(isApply(change) && change.wholeBody, field)];
    // The diff of an update knows what a webhook makes of a value, and which keys are left to others.
    const differs = (key: string): boolean =>
      change.type === 'update'
        ? paths.has(field) || paths.has(formatPath([field, key]))
        : at(before, key) !== at(after, key);
    return Object.keys({ ...before, ...after })
      .filter((key) => isUnknown || differs(key))
      .sort();
  };
  return { data: keysIn('data'), binaryData: keysIn('binaryData') };
}

/** By the key of each source. What pods that run to their end read is no matter, as the next ones start afresh. */
function lastingReadsOf(object: KubeObject): Map<string, ConfigRead[]> {
  const { namespace = '' } = object.metadata;
  const reads = podTemplatesOf(object).flatMap((template) =>
    runsToCompletion(template) ? [] : configReadsOf(template.spec),
  );
  return groupBy(reads, ({ kind, name = '' }) => keyOf({ group: '', kind, namespace, name }));
}

/** `declared` is the workload with the template that it is to have. */
export function changedReadsOf(
  live: KubeObject,
  declared: KubeObject,
  changes: ReadonlyMap<string, ConfigChange>,
): ChangedRead[] {
  return [...(changes.size > 0 ? lastingReadsOf(declared) : [])].flatMap(([source, reads]) => {
    const config = changes.get(source);
    // No pod has an old value of what only the new template reads. But pods of an earlier template may be that very one.
    if (!config || !(hasOldPods(live) || lastingReadsOf(live).has(source))) return [];
    // Pods that are ready without something that they require have read it before it was deleted.
    const hasLostValues = (config.wasLost || (hasReadyPods(live) && !hasOldPods(live))) && config.hasNewValues();
    const keysOf = (read: ConfigRead): string[] =>
      [...config.keys.data, ...(read.via === 'env' ? [] : config.keys.binaryData)]
        .filter((key) => read.keys?.includes(key) ?? true)
        .filter((key) => hasLostValues || !isWaitingFor(read, key, config.live));
    const read = [...new Set(reads.flatMap(keysOf))];
    const readOnce = [...new Set(reads.filter(({ via }) => via !== 'volume').flatMap(keysOf))];
    return read.length > 0 ? { ...config, read, readOnce } : [];
  });
}

const MOST_KEYS_NAMED = 10;

export function causeOf(keys: string[], { object, live }: ConfigChange): RestartCause {
  const id = idOf(object);
  const unwritten = { key: keyOf(id), resourceVersion: live?.metadata.resourceVersion ?? '' };
  return { reason: `a change of ${listed(keys, MOST_KEYS_NAMED)} in ${nameOf(id)}`, unwritten };
}
