import { expect, test } from '@jest/globals';
import { startBed } from '../../testbed/bed.js';
import { Client } from '../../testbed/client.js';
import { outcomes, succeeded } from '../e2e/app.js';
import * as t from '../support/index.js';
import type { Fault } from '../support/proxy.js';
import { HELD, letFinish, LOCK, watchedApp } from './watched.js';

/** Drops the connection in mid-rollout, and answers the next reads of Deployments with 410, 429 and 503. */
async function rolloutWithFaults(inputs: t.Inputs) {
  const { shop, proxy, through } = await watchedApp();
  const running = shop.start([HELD], { ...through, ...inputs });
  await running.logged(/… Deployment.*held/);
  const faults: Fault[] = [{ status: 410 }, { status: 429, headers: { 'retry-after': '1' } }, { status: 503 }];
  proxy.intercept = ({ path }) => (path.includes('/deployments') ? faults.shift() : undefined);
  proxy.cutAll();
  return { shop, proxy, running, faults };
}

test.concurrent('a wait resumes from fresh state after a dropped connection, a 410, a 429 and a 503', async () => {
  const { shop, running, faults } = await rolloutWithFaults({});
  await letFinish(shop);
  expect(outcomes(succeeded(await running.finished))).toEqual({ 'Deployment/held': 'create ready' });
  expect(faults).toEqual([]);
});

test.concurrent('closed streams are no success, and do not put the deadline off', async () => {
  const { proxy, running } = await rolloutWithFaults({ 'reconcile-timeout': '4s' });
  const cutter = setInterval(() => proxy.cutAll(), 1500);
  const run = await running.finished.finally(() => clearInterval(cutter));
  expect([run.outputs.result, outcomes(run)]).toEqual(['timed-out', { 'Deployment/held': 'create timed-out' }]);
});

test.concurrent(
  'a restart of the API server in mid-rollout is survived, by the holder of the lock and by a waiting run',
  async () => {
    const bed = await startBed({ apiOnly: true });
    try {
      const admin = new Client(bed);
      const start = (manifests: object[]) =>
        t.startAction(
          { manifests: 'a.yaml', inventory: 'shop', kubeconfig: bed.kubeconfig },
          { workspace: t.workspace({ 'a.yaml': manifests }) },
        );
      const later = t.annotated(t.configMap('later'), {
        'config.kubernetes.io/depends-on': 'apps/namespaces/default/Deployment/held',
      });
      const holder = start([HELD, later]);
      await holder.logged(/… Deployment.*held/);
      const waiting = start([t.configMap('next')]);
      await waiting.logged('Waiting for the lock');

      await bed.restartApiServer();
      const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
      const conditions = [
        { type: 'Available', status: 'True' },
        { type: 'Progressing', status: 'True', reason: 'NewReplicaSetAvailable' },
      ];
      await t.eventually(() => admin.setStatus(HELD, { observedGeneration: 1, ...counts, conditions }));
      expect(outcomes(succeeded(await holder.finished))).toEqual({
        'Deployment/held': 'create ready',
        'ConfigMap/later': 'create ready',
      });
      expect(succeeded(await waiting.finished).outputs).toMatchObject({ created: '1', deleted: '2' });
      expect(await admin.get(LOCK)).toBeUndefined();
    } finally {
      await bed.stop();
    }
  },
);
