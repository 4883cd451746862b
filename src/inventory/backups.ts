// A StatefulSet that is deleted to grow its volumes is kept in a Secret until it exists again, as a killed run would
// otherwise lose what others had set on it. It is a Secret because a pod template may hold secret values.
import type { Address, Cluster } from '../cluster/api.js';
import { tryDecodeJson } from '../cluster/codec.js';
import { ignoring } from '../kube/errors.js';
import { PODS, SECRETS, STATEFUL_SETS } from '../kube/kinds.js';
import { podQueryOf } from '../kube/selectors.js';
import type { StatefulSet } from '../kube/types.js';
import { digestOf, isRecord, textAt, toJson } from '../model/json.js';
import { controllerOf, idOf, keyOf, type OwnerReference } from '../model/object.js';
import { addressBeside, type Inventory } from './inventory.js';

export interface Backup {
  statefulSet: StatefulSet;
  /** By their names, the PVCs that it owns. The deletion removes these references. */
  ownedPvcs: Record<string, OwnerReference>;
}

function addressOf({ address }: Inventory, key: string): Address {
  return addressBeside(address, `backup-${digestOf(key).slice(0, 10)}`);
}

/** The inventory must name the key first, or nothing would find the Secret. */
export async function saveBackup(backup: Backup, inventory: Inventory, cluster: Cluster): Promise<void> {
  const metadata = addressOf(inventory, keyOf(idOf(backup.statefulSet)));
  const data = { backup: Buffer.from(toJson(backup)).toString('base64') };
  const secret = { apiVersion: 'v1', kind: 'Secret', type: 'kapply.dev/backup', metadata, data };
  await cluster.apply(SECRETS, secret, { force: true });
}

/** Undefined when there is none, or this user may not read it. */
export async function readBackup(key: string, inventory: Inventory, cluster: Cluster): Promise<Backup | undefined> {
  const secret = await cluster.get(SECRETS, addressOf(inventory, key)).catch(ignoring(403));
  const backup = tryDecodeJson(Buffer.from(textAt(secret, 'data', 'backup') ?? '', 'base64').toString());
  const isSound = isRecord(backup) && isRecord(backup.ownedPvcs) && textAt(backup, 'statefulSet', 'metadata', 'uid');
  return isSound ? (backup as unknown as Backup) : undefined;
}

/**
 * False once the StatefulSet is gone and so are its pods. Someone may then have deleted it on purpose, and a run that has
 * yet to pass its guards must not start it again.
 */
export async function isNeeded({ statefulSet }: Backup, cluster: Cluster): Promise<boolean> {
  const [live, pods] = await Promise.all([
    cluster.get(STATEFUL_SETS, idOf(statefulSet)),
    cluster.list(PODS, podQueryOf([statefulSet])).catch(ignoring(403)),
  ]);
  if (live || !pods || statefulSet.spec?.replicas === 0) return true;
  return pods.items.some((pod) => !controllerOf(pod) && !pod.metadata.deletionTimestamp);
}

export async function deleteBackup({ statefulSet }: Backup, inventory: Inventory, cluster: Cluster): Promise<void> {
  const address = addressOf(inventory, keyOf(idOf(statefulSet)));
  const uid = (await cluster.get(SECRETS, address))?.metadata.uid;
  if (uid) await cluster.delete(SECRETS, { ...address, uid });
}
