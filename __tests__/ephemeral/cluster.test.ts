import { once } from 'node:events';
import { readdirSync, statSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { startEphemeralCluster } from '../../src/ephemeral/cluster.js';
import { installCrds } from '../../src/ephemeral/crds.js';
import { Client } from '../../testbed/client.js';
import { eventually } from '../../testbed/eventually.js';
import { ensureTools } from '../../testbed/tools.js';
import { accessOf } from '../support/kubeconfig.js';
import * as t from '../support/objects.js';
import { workspace } from '../support/workspace.js';
import { clusterOf, signal } from './connect.js';

const temp = workspace().path;
const ephemeral = await startEphemeralCluster({
  env: { KUBEBUILDER_ASSETS: await ensureTools(), RUNNER_TEMP: temp },
  signal,
});
const admin = new Client(accessOf(ephemeral.kubeconfig));
const cluster = await clusterOf(ephemeral.kubeconfig);

// Stands for the server that a manifest names.
let calls = 0;
const webhook = createServer((socket) => {
  calls++;
  socket.destroy();
}).listen(0, '127.0.0.1');
await once(webhook, 'listening');
const { port } = webhook.address() as AddressInfo;
const clientConfig = { url: `https://127.0.0.1:${port}/` };

afterAll(async () => {
  webhook.close();
  cluster.close();
  await ephemeral.stop();
});

function convertedByWebhook() {
  const definition = t.crd('Gadget', { versions: ['v1', 'v2'] });
  definition.spec.conversion = { strategy: 'Webhook', webhook: { clientConfig, conversionReviewVersions: ['v1'] } };
  return [definition, t.object(`${definition.spec.group}/v2`, 'Gadget', 'one')];
}

test('it serves on loopback, to its own token only, and etcd is a socket in a private folder', async () => {
  const access = accessOf(ephemeral.kubeconfig);
  expect(access.server).toMatch(/^https:\/\/127\.0\.0\.1:\d+$/);
  await expect(new Client({ ...access, token: '' }).request('GET', '/version')).rejects.toMatchObject({ code: 401 });
  const folder = join(temp, readdirSync(temp)[0]);
  expect(statSync(folder).mode & 0o777).toBe(0o700);
  expect(statSync(join(folder, 'etcd:0')).isSocket()).toBe(true);
});

test.each([t.pod('web'), t.pvc('data'), t.service('web'), t.job('seed')])(
  'with no controllers, a $kind can be created and deleted',
  async (object) => {
    await admin.create(object);
    await admin.delete(object, { propagationPolicy: 'Foreground' });
    expect(await admin.get(object)).toBeUndefined();
  },
);

test('admission webhooks that fail closed are neither called nor in the way', async () => {
  const rules = [{ apiGroups: ['*'], apiVersions: ['*'], resources: ['*'], operations: ['*'] }];
  const webhooks = [
    { name: 'guard.example.com', clientConfig, rules, sideEffects: 'None', admissionReviewVersions: ['v1'] },
  ];
  for (const kind of ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration']) {
    await admin.create(t.object('admissionregistration.k8s.io/v1', kind, 'guard', { webhooks }));
  }
  // A server that used them would need a moment to notice them.
  for (let index = 0; index < 30; index++) await admin.create(t.configMap(`settings-${index}`));
  expect(calls).toBe(0);
});

test('a CRD from `crds` works in every version without its conversion webhook', async () => {
  const [definition, gadget] = convertedByWebhook();
  await installCrds(cluster, [definition], signal);
  expect((await admin.apply(gadget)).apiVersion).toBe(gadget.apiVersion);
  expect(calls).toBe(0);
});

test('a conversion webhook that is installed all the same is never reached', async () => {
  const [definition, gadget] = convertedByWebhook();
  await admin.apply(definition);
  await eventually(() => expect(admin.apply(gadget)).rejects.toThrow('no-egress-from-ephemeral-cluster'));
  expect(calls).toBe(0);
});

test('an APIService is never reached, and leaves the other groups working', async () => {
  await admin.create(t.object('v1', 'Service', 'stats', { spec: { type: 'ExternalName', externalName: 'localhost' } }));
  const service = { namespace: 'default', name: 'stats', port };
  const spec = {
    group: 'stats.example.com',
    version: 'v1',
    groupPriorityMinimum: 1,
    versionPriority: 1,
    insecureSkipTLSVerify: true,
    service,
  };
  const registered = await admin.create(
    t.object('apiregistration.k8s.io/v1', 'APIService', 'v1.stats.example.com', { spec }),
  );
  await eventually(async () => {
    expect((await admin.get(registered)).status.conditions[0].message).toContain('no-egress-from-ephemeral-cluster');
  });
  expect(await installCrds(cluster, [t.crd('Widget')], signal)).toHaveLength(1);
  expect(calls).toBe(0);
});

test('deleted CRDs are gone, and take their objects along', async () => {
  const definition = t.crd('Foo');
  await installCrds(cluster, [definition], signal);
  const foo = await admin.create(t.customResource(definition, 'one'));
  await admin.delete(definition);
  await eventually(async () => expect(await admin.get(definition)).toBeUndefined(), 20_000);
  expect(await admin.get(foo)).toBeUndefined();
});
