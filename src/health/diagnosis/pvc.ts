import { isKind, STORAGE_CLASSES } from '../../kube/kinds.js';
import type { Pvc } from '../../kube/types.js';
import { annotationOf, type KubeObject } from '../../model/object.js';
import type { Evidence } from './evidence.js';

export const AWAITS_FIRST_POD = 'The PVC awaits its first pod, and is bound only then.';

export function isPendingPvc(object: KubeObject): object is Pvc {
  return isKind(object, 'PersistentVolumeClaim') && object.status?.phase === 'Pending';
}

/** True for a pending PVC that has a StorageClass, and that no pod or provisioner has taken up. */
export function mayAwaitFirstPod(object: KubeObject): boolean {
  if (!isPendingPvc(object) || !object.spec?.storageClassName || object.spec.volumeName) return false;
  return !['selected-node', 'storage-provisioner'].some((key) => annotationOf(object, `volume.kubernetes.io/${key}`));
}

/** Whether the PVC stays Pending until a pod uses it. Undefined when neither its class nor its events tell. */
export async function awaitsFirstPod(evidence: Evidence, pvc: KubeObject): Promise<boolean | undefined> {
  if (!isPendingPvc(pvc)) return false;
  const storageClass = await evidence.get(STORAGE_CLASSES, { namespace: '', name: pvc.spec?.storageClassName ?? '' });
  if (storageClass !== undefined) return storageClass?.volumeBindingMode === 'WaitForFirstConsumer';
  return (await evidence.eventsOf(pvc))?.at(-1)?.reason.startsWith('WaitFor');
}

/** What keeps a PVC from binding, or undefined while a volume may yet be on its way. */
export async function bindingErrorOf(evidence: Evidence, pvc: KubeObject): Promise<string | undefined> {
  const events = (await evidence.eventsOf(pvc)) ?? [];
  const failure = events.findLast(({ reason }) => /^(ProvisioningFailed|FailedBinding|VolumeMismatch)$/.test(reason));
  // A provisioner's call that times out goes on in the background, as large volumes take minutes.
  return failure && !/DeadlineExceeded/.test(failure.message) ? failure.message : undefined;
}
