import { STORAGE_CLASSES } from '../../kube/resources.js';
import { textAt } from '../../model/json.js';
import { annotationOf, type KubeObject } from '../../model/object.js';
import { builtInKindOf } from '../rules/built-in.js';
import type { Evidence } from './evidence.js';

export function isPendingClaim(object: KubeObject): boolean {
  return builtInKindOf(object) === 'PersistentVolumeClaim' && textAt(object, 'status', 'phase') === 'Pending';
}

/** True once a pod or a provisioner has taken the claim up, or when it has no class that could make it wait. */
export function isMeantToBindNow(claim: KubeObject): boolean {
  return Boolean(
    !textAt(claim, 'spec', 'storageClassName') ||
    textAt(claim, 'spec', 'volumeName') ||
    annotationOf(claim, 'volume.kubernetes.io/selected-node') ||
    annotationOf(claim, 'volume.kubernetes.io/storage-provisioner'),
  );
}

/** Whether the claim stays Pending until a pod uses it. Undefined when neither its class nor its events tell. */
export async function awaitsFirstPod(evidence: Evidence, claim: KubeObject): Promise<boolean | undefined> {
  const name = textAt(claim, 'spec', 'storageClassName') ?? '';
  const storageClass = await evidence.get(STORAGE_CLASSES, { namespace: '', name });
  if (storageClass !== undefined) return storageClass?.volumeBindingMode === 'WaitForFirstConsumer';
  return (await evidence.eventsOf(claim))?.at(-1)?.reason.startsWith('WaitFor');
}

/** What keeps a claim from binding, or undefined while a volume may yet be on its way. */
export async function bindingFaultOf(evidence: Evidence, claim: KubeObject): Promise<string | undefined> {
  const events = (await evidence.eventsOf(claim)) ?? [];
  const failure = events.findLast(({ reason }) => /^(ProvisioningFailed|FailedBinding|VolumeMismatch)$/.test(reason));
  // A provisioner's call that times out goes on in the background, as large volumes take minutes.
  return failure && !/DeadlineExceeded/.test(failure.message) ? failure.message : undefined;
}
