// What the tests of growing volumes share.
import * as t from '../support/index.js';
import type { App } from './app.js';

export const READ_ONLY = [{ resources: ['*'], verbs: ['get', 'list'] }];

export const sized = (storage: string) => ({ resources: { requests: { storage } } });

/** A StatefulSet with one template, `data`. */
export function database(
  size: string,
  options: t.WorkloadOptions = {},
  claim: { spec?: object; annotations?: object } = {},
) {
  const template = {
    metadata: { name: 'data', annotations: claim.annotations },
    spec: t.pvc('data', { ...sized(size), ...claim.spec }).spec,
  };
  return t.statefulSet('db', { ...options, spec: { volumeClaimTemplates: [template], ...options.spec } });
}

export const DB = database('1Gi');

export function storageClass(allowVolumeExpansion: boolean, name = t.unique('class')) {
  return t.object('storage.k8s.io/v1', 'StorageClass', name, {
    provisioner: 'testbed/simulated',
    allowVolumeExpansion,
  });
}

/** What each PVC asks for, by its name. */
export async function requests({ admin }: App) {
  const pvcs = await admin.list('v1', 'PersistentVolumeClaim');
  return Object.fromEntries(pvcs.map(({ metadata, spec }) => [metadata.name, spec.resources.requests.storage]));
}

export async function podUids({ admin }: App) {
  const pods = await admin.list('v1', 'Pod');
  return pods.filter(({ metadata }) => !metadata.deletionTimestamp).map(({ metadata }) => metadata.uid);
}

export async function templateSize({ admin }: App) {
  return (await admin.get(DB)).spec.volumeClaimTemplates[0].spec.resources.requests.storage;
}

export function untilRolledOut({ admin }: App, replicas: number) {
  return t.eventually(async () => {
    const { metadata, status } = await admin.get(DB);
    const counts = [status.replicas, status.readyReplicas, status.updatedReplicas];
    return status.observedGeneration === metadata.generation && counts.every((count) => count === replicas);
  });
}

/** Does what an autoscaler and `kubectl rollout restart` do, neither of which the manifest shows. */
export async function scaleAndRestart(shop: App, replicas: number) {
  const spec = { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'StatefulSet', name: 'db' }, maxReplicas: 9 };
  await shop.admin.create(t.object('autoscaling/v2', 'HorizontalPodAutoscaler', 'db', { spec }));
  await shop.admin.scale(DB, replicas, { manager: 'kube-controller-manager' });
  await t.kubectl(['rollout', 'restart', 'statefulset/db', '--namespace', shop.namespace]);
  await untilRolledOut(shop, replicas);
}
