import { isNeeded, readBackup } from '../inventory/backups.js';
import type { Resource } from '../kube/kinds.js';
import { isOurEntry, keyOf, type KubeObject, type ObjectId } from '../model/object.js';
import type { PlanContext } from './context.js';

/**
 * The object as a deploy will find it. A deploy begins by restoring the StatefulSets that an interrupted run has left
 * deleted, so a preview plans from their backups.
 */
export async function readAsRestored(
  id: ObjectId,
  resource: Resource | undefined,
  { live, policy, inventory, cluster }: PlanContext,
): Promise<KubeObject | undefined> {
  const [key, object] = [keyOf(id), await live.read(id, resource)];
  if (!policy.isPreview || policy.mode === 'status' || !inventory.history.backups?.includes(key)) return object;
  const isWhole = object && !object.metadata.deletionTimestamp && object.metadata.managedFields?.some(isOurEntry);
  const backup = isWhole ? undefined : await readBackup(key, inventory, cluster);
  if (!backup || !(await isNeeded(backup, cluster))) return object;
  live.rememberBackup(key, backup.statefulSet);
  return backup.statefulSet;
}
