import { isKind } from '../../kube/kinds.js';
import type { KubeObject } from '../../model/object.js';
import { listed } from '../../model/words.js';
import { sentence } from '../health.js';
import { conditionsIn } from '../status.js';

/** What Kubernetes' own finalizers wait for. */
const AWAITED = new Map([
  ['kubernetes.io/pvc-protection', 'a pod still uses the PVC'],
  ['kubernetes.io/pv-protection', 'a PVC is still bound to the volume'],
  ['customresourcecleanup.apiextensions.k8s.io', 'objects of its kind remain'],
  ['foregroundDeletion', 'objects that it owns remain'],
]);

/** Why a terminating object is still there. */
export function whyNotGone(object: KubeObject): string {
  if (isKind(object, 'Namespace')) {
    const remains = conditionsIn(object.status).filter(({ status }) => status === 'True');
    if (remains.length > 0)
      return sentence('The Namespace is not empty', remains.map(({ message }) => message).join('; '));
  }
  const finalizers = (object.metadata.finalizers ?? []).map((name) => {
    return AWAITED.has(name) ? `${name} (${AWAITED.get(name)})` : name;
  });
  if (finalizers.length > 0) {
    return `Its deletion is held by the finalizer${finalizers.length > 1 ? 's' : ''} ${listed(finalizers, 10)}.`;
  }
  if (isKind(object, 'Namespace') && object.spec?.finalizers?.length) return 'Its contents are being deleted.';
  const node = isKind(object, 'Pod') && object.spec?.nodeName;
  return node ? `Node ${node} has not stopped it yet.` : 'It is still terminating.';
}
