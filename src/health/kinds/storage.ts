import type { PersistentVolume, Pvc } from '../../kube/types.js';
import { failed, progressing, ready, sentence, type Health } from '../health.js';

export function pvcHealth({ status }: Pvc): Health {
  if (status?.phase === 'Lost') return failed('The PVC has lost its volume.');
  return status?.phase === 'Bound' ? ready() : progressing('The PVC is not bound to a volume.');
}

export function volumeHealth({ status }: PersistentVolume): Health {
  return status?.phase === 'Failed' ? failed(sentence('The volume failed', status.message)) : ready();
}
