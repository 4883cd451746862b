import { ignoring } from '../../src/kube/errors.js';
import { isLarger, STORAGE_REQUEST } from '../../src/kube/volumes.js';
import { at, textAt } from '../../src/model/json.js';
import type { KubeObject } from '../../src/model/object.js';
import type { Client } from '../client.js';

const PROVISIONER = 'testbed/simulated';

/** Installs the classes `standard` (the default) and `on-demand`, and makes and grows a volume for each of their PVCs. */
export async function provideStorage(client: Client, signal: AbortSignal): Promise<void> {
  const common = {
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    provisioner: PROVISIONER,
    allowVolumeExpansion: true,
  };
  const annotations = { 'storageclass.kubernetes.io/is-default-class': 'true' };
  await client.apply({ ...common, metadata: { name: 'standard', annotations } });
  await client.apply({ ...common, metadata: { name: 'on-demand' }, volumeBindingMode: 'WaitForFirstConsumer' });

  const provision = (pvc: KubeObject, deleted: boolean): void => {
    // The volume controller adds this annotation when it is time, which may be after the pod is scheduled.
    const wanted = pvc.metadata.annotations?.['volume.kubernetes.io/storage-provisioner'] === PROVISIONER;
    if (wanted && !deleted && !at(pvc, 'spec', 'volumeName')) client.apply(volumeFor(pvc)).catch(console.error);
  };
  const resize = (pvc: KubeObject, deleted: boolean): void => {
    const storage = textAt(pvc, ...STORAGE_REQUEST);
    const isOurs = pvc.metadata.annotations?.['volume.kubernetes.io/storage-provisioner'] === PROVISIONER;
    const isManual = pvc.metadata.annotations?.['testbed/manual'] === 'true';
    if (deleted || !isOurs || isManual || !isLarger(storage, textAt(pvc, 'status', 'capacity', 'storage'))) return;
    const target = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: pvc.metadata };
    client
      .setStatus(target, { capacity: { storage } }, { manager: 'csi-resizer' })
      .catch(ignoring(404))
      .catch(console.error);
  };
  const reclaim = (volume: KubeObject, deleted: boolean): void => {
    const released =
      at(volume, 'status', 'phase') === 'Released' && at(volume, 'spec', 'persistentVolumeReclaimPolicy') === 'Delete';
    if (deleted || !released || at(volume, 'spec', 'csi', 'driver') !== 'testbed') return;
    client.delete({ apiVersion: 'v1', kind: 'PersistentVolume', metadata: volume.metadata }).catch(console.error);
  };
  void client.follow('/api/v1/persistentvolumeclaims', provision, signal);
  void client.follow('/api/v1/persistentvolumeclaims', resize, signal);
  void client.follow('/api/v1/persistentvolumes', reclaim, signal);
}

function volumeFor({ metadata: { name, namespace, uid }, spec }: KubeObject): KubeObject {
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name: `pvc-${uid}`, annotations: { 'pv.kubernetes.io/provisioned-by': PROVISIONER } },
    spec: {
      capacity: at(spec, 'resources', 'requests'),
      accessModes: at(spec, 'accessModes'),
      volumeMode: at(spec, 'volumeMode'),
      storageClassName: at(spec, 'storageClassName'),
      persistentVolumeReclaimPolicy: 'Delete',
      claimRef: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', name, namespace, uid },
      csi: { driver: 'testbed', volumeHandle: uid },
    },
  };
}
