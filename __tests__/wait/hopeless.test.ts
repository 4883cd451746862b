// What must still fail early, and the signs of an autoscaler that must not.
import { describe, expect, test } from '@jest/globals';
import { isTransientError } from '../../src/health/transient.js';
import * as t from '../support/index.js';
import { startProxy } from '../support/proxy.js';
import { setUp } from './bed.js';

test.each([
  ["couldn't find key REQUEST_TIMEOUT in ConfigMap shop/settings", false],
  ['admission webhook "policy.example" denied the request: a probe needs a timeout', false],
  [`pods "a" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: set a rate limit`, false],
  ['pods "a" is forbidden: exceeded quota: ratelimit, requested: pods=1', false],
  ['failed calling webhook "policy.example": context deadline exceeded', true],
])('"%s" may pass: %s', (message, expected) => expect(isTransientError(message)).toBe(expected));

describe('a missing Secret', () => {
  const [route, certificate] = [t.crd('Route'), t.crd('Certificate')];
  delete certificate.spec.versions[0].subresources;
  const installed = Promise.all([route, certificate].map(t.installCrd));
  const web = t.deployment('web', { container: { envFrom: [{ secretRef: { name: 'web-login' } }] } });

  test.concurrent('is a fault beside a silent resource that only has the name of the application', async () => {
    await installed;
    const bed = await setUp();
    await bed.write(t.customResource(route, 'web'));
    expect((await bed.deploy(web, 30_000)).status).toBe('failed');
  });

  test.concurrent('is awaited from a Certificate whose kind has no status subresource', async () => {
    await installed;
    const bed = await setUp();
    await bed.write(t.customResource(certificate, 'cert', { secretName: 'web-login' }));
    expect((await bed.deploy(web, 8000)).status).toBe('timed-out');
  });
});

describe('a pod that fits no node, where no node has a providerID', () => {
  const podSpec = { nodeSelector: { pool: 'new' } };

  test.concurrent("is no fault where the cluster autoscaler's status is found", async () => {
    const body = JSON.stringify(t.configMap('cluster-autoscaler-status'));
    const found = { status: 200, headers: { 'content-type': 'application/json' }, body };
    const intercept = ({ path }: { path: string }) => (path.includes('/cluster-autoscaler-status') ? found : undefined);
    const proxy = await startProxy(t.bed, { intercept });
    const { deploy, close } = await setUp({ as: async (namespace) => proxy.kubeconfig(namespace) });
    try {
      expect((await deploy(t.deployment('web', { podSpec }), 8000)).status).toBe('timed-out');
    } finally {
      close();
      await proxy.close();
    }
  });

  test.concurrent('is no fault if an autoscaler has promised a node to another workload', async () => {
    const { admin, deploy } = await setUp();
    const { kind, metadata } = await admin.create(t.pod('other', { podSpec }));
    const involvedObject = { kind, name: metadata.name, namespace: metadata.namespace, uid: metadata.uid };
    const message = 'Pod should schedule on: nodeclaim/default-abc';
    await admin.create(t.object('v1', 'Event', 'promise', { involvedObject, reason: 'Nominated', message }));
    expect((await deploy(t.deployment('web', { podSpec }), 8000)).status).toBe('timed-out');
  });
});
