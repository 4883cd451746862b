// The keys that a plan changes in ConfigMaps and Secrets, and the workloads whose pods read them.
import type { RestartCause } from '../../inventory/inventory.js';
import { configReadsOf, isWaitingFor, type ConfigRead } from '../../kube/config-keys.js';
import { isKind } from '../../kube/kinds.js';
import { podTemplatesOf, runsToCompletion } from '../../kube/pods.js';
import { memoized } from '../../model/collections.js';
import { at, formatPath, recordAt } from '../../model/json.js';
import { keyOf, nameOf, type KubeObject } from '../../model/object.js';
import { listed } from '../../model/text.js';
import { isApply, isPlannedChange, type Apply, type Change, type Update } from '../change.js';
import type { PlanContext } from '../context.js';
import { holdsSecrets, manifestsDigestOf } from '../declare/declarations.js';

interface ConfigChange {
  change: Change;
  /** As it will be or, if it is pruned, as it was. */
  object: KubeObject;
  /** Variables are read from `data` alone. */
  keys: Record<'data' | 'binaryData', string[]>;
  /** It, or a key of it, was deleted by hand, and running pods may have other values than it now gets. */
  replacesLostValues: boolean;
}

/** The changed keys of one ConfigMap or Secret that one workload reads. */
export interface ChangedRead extends ConfigChange {
  /** Those that a container reads when it starts. */
  readOnce: string[];
  /** Those and the files of volumes. */
  read: string[];
}

function changedKeysIn(field: string, change: Change): string[] {
  const [before, after] = [recordAt(change.live, field), recordAt(isApply(change) && change.wholeBody, field)];
  const keys = Object.keys({ ...before, ...after }).sort();
  if (change.type !== 'update') return keys.filter((key) => at(before, key) !== at(after, key));
  // The diff knows what a webhook makes of a value, and which keys are left to others.
  const paths = new Set(change.diff.filter(({ op }) => op !== 'extra').map(({ path }) => path));
  return keys.filter((key) => paths.has(field) || paths.has(formatPath([field, key])));
}

/** Secret values are in no digest of the inventory. `reconcile` is only for the manifests that were last applied. */
function mayDifferFromLastDeploy(
  { declared }: Apply,
  { policy, inventory }: PlanContext,
  digest: () => string,
): boolean {
  return policy.mode === 'apply' && (holdsSecrets(declared) || inventory.history.lastDeploy?.digest !== digest());
}

/** By the key of each ConfigMap and Secret. */
export function configChangesIn(changes: readonly Change[], context: PlanContext): Map<string, ConfigChange> {
  const digestOf = memoized(manifestsDigestOf);
  const found = new Map<string, ConfigChange>();
  for (const change of changes) {
    const object = isApply(change) ? change.wholeBody : change.live;
    if (!object || !isKind(change.id, 'ConfigMap', 'Secret') || !isPlannedChange(change)) continue;
    const keys = { data: changedKeysIn('data', change), binaryData: changedKeysIn('binaryData', change) };
    const replacesLostValues =
      isApply(change) && change.drifted && mayDifferFromLastDeploy(change, context, () => digestOf(context));
    found.set(change.key, { change, object, keys, replacesLostValues });
  }
  return found;
}

/** What pods that run to their end read is no matter, as the next ones start afresh. */
function lastingReadsOf(object: KubeObject): ConfigRead[] {
  return podTemplatesOf(object)
    .filter((template) => !runsToCompletion(template))
    .flatMap(({ spec }) => configReadsOf(spec));
}

/** Leaves out what only the new template reads, as no running pod has an old value of that. */
export function changedReadsOf({ id, live, wholeBody }: Update, changes: Map<string, ConfigChange>): ChangedRead[] {
  if (changes.size === 0) return [];
  const sourceOf = ({ kind, name = '' }: ConfigRead): string => keyOf({ ...id, group: '', kind, name });
  const reads = lastingReadsOf(wholeBody).filter((read) => changes.has(sourceOf(read)));
  const sources = new Set(reads.length > 0 ? lastingReadsOf(live).map(sourceOf) : []);
  return [...sources].flatMap((source) => {
    const config = changes.get(source);
    if (!config) return [];
    const changedKeysOf = (read: ConfigRead): string[] =>
      [...config.keys.data, ...(read.via === 'env' ? [] : config.keys.binaryData)]
        .filter((key) => read.keys?.includes(key) ?? true)
        .filter((key) => config.replacesLostValues || !isWaitingFor(read, key, config.change.live));
    const keysReadBy = (some: ConfigRead[]): string[] => [...new Set(some.flatMap(changedKeysOf))];
    const own = reads.filter((read) => sourceOf(read) === source);
    const read = keysReadBy(own);
    return read.length > 0 ? { ...config, read, readOnce: keysReadBy(own.filter(({ via }) => via !== 'volume')) } : [];
  });
}

const MOST_KEYS_NAMED = 10;

export function causeOf(keys: string[], { change }: ConfigChange): RestartCause {
  const { id, key, live } = change;
  const unwritten = { key, resourceVersion: live?.metadata.resourceVersion ?? '' };
  return { reason: `a change of ${listed(keys, MOST_KEYS_NAMED)} in ${nameOf(id)}`, unwritten };
}
