// What others may do to the cluster during a run. Each gives whether there was anything to do it to.
import type { App } from '../../e2e/app.js';
import * as t from '../../support/index.js';
import { isReady, podsOf } from './oracle.js';
import { cache, DATA, generated, settings, web } from './states.js';

export const STRANGER = t.pod('stranger', { container: { envFrom: [{ configMapRef: { name: 'generated-1' } }] } });

const ifPresent = (object: t.Json, change: (shop: App, live: t.Json) => Promise<unknown>) => async (shop: App) => {
  const live = await shop.admin.get(object);
  if (live) await change(shop, live);
  return live !== undefined;
};

async function breakCache(shop: App) {
  const [pod] = (await podsOf(shop, 'cache')).filter(isReady);
  if (!pod) return false;
  await shop.admin.setStatus(pod, { conditions: [{ type: 'Ready', status: 'False' }] }).catch(() => undefined);
  await t.eventually(async () => !(await shop.admin.get(cache))?.status.availableReplicas);
  return true;
}

const image = { spec: { template: { spec: { containers: [{ name: 'app', image: 'app:edited' }] } } } };
const byHand = { manager: 'kubectl-edit', strategic: true };

export const CHANGES = {
  'break a workload': breakCache,
  'delete a workload': ifPresent(cache, ({ admin }) => admin.delete(cache)),
  'edit an image': ifPresent(web, ({ admin }) => admin.patch(web, image, byHand)),
  'edit a setting': ifPresent(settings(''), ({ admin }, live) =>
    admin.patch(live, { data: { key: 'edited' } }, byHand),
  ),
  'add an owner': ifPresent(generated(1), ({ admin }, { apiVersion, kind, metadata: { name, uid } }) =>
    admin.patch(DATA, { metadata: { ownerReferences: [{ apiVersion, kind, name, uid }] } }),
  ),
  'start a pod': ifPresent(generated(1), ({ admin }) => admin.create(STRANGER)),
};

/** Undoes what no deploy can, and restores the PVC that an owner may have taken along after the last check. */
export async function heal(shop: App) {
  const { admin } = shop;
  await admin.delete(STRANGER, { gracePeriodSeconds: 0 });
  for (const pod of await podsOf(shop, 'cache')) if (!isReady(pod)) await admin.delete(pod);
  if (!(await admin.get(DATA))?.metadata.ownerReferences && (await admin.get(DATA))) return;
  await admin.delete(DATA);
  await t.eventually(async () => !(await admin.get(DATA)));
  await admin.create(DATA);
}
