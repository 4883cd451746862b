import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { afterAll } from '@jest/globals';
import type { Json } from '../../testbed/client.js';
import * as t from './index.js';

/** Changes the object in place. */
type Mutate = (object: Json, request: Json) => void;

const cleanups: (() => Promise<void>)[] = [];
afterAll(() => Promise.all(cleanups.map((cleanup) => cleanup())));

/** A workload of a kind that no other test uses, as a new webhook costs the unchanged objects of its kinds a dry run. */
export function controller(name: string, image = 'app:1'): Json {
  const { template } = t.deployment(name, { image }).spec;
  return t.object('v1', 'ReplicationController', name, { spec: { replicas: 0, selector: { app: name }, template } });
}

const PROBE = controller('webhook-probe');

/** A mutating webhook for one namespace's ReplicationControllers and `moreRules`. It is not registered until it is `set`. */
export async function mutatingWebhook(
  { namespace, admin }: { namespace: string; admin: typeof t.admin },
  moreRules: Json[] = [],
) {
  let mutate: Mutate = () => {};
  const server = createServer(t.bed.tls, (incoming, outgoing) => {
    void json(incoming).then(({ request, ...review }: Json) => {
      const { object, uid } = request;
      if (object.metadata.name === PROBE.metadata.name) object.metadata.labels = { seen: 'true' };
      else mutate(object, request);
      const patch = btoa(
        JSON.stringify(['metadata', 'spec'].map((key) => ({ op: 'add', path: `/${key}`, value: object[key] }))),
      );
      outgoing.setHeader('content-type', 'application/json');
      outgoing.end(JSON.stringify({ ...review, response: { uid, allowed: true, patchType: 'JSONPatch', patch } }));
    });
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const rules = [
    {
      apiGroups: [''],
      apiVersions: ['v1'],
      operations: ['CREATE', 'UPDATE'],
      resources: ['replicationcontrollers'],
    },
    ...moreRules,
  ];
  const configuration = t.object('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration', namespace, {
    webhooks: [
      {
        name: 'mutate.example.com',
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        timeoutSeconds: 30,
        clientConfig: { url, caBundle: btoa(t.bed.certificateAuthority) },
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
        rules,
      },
    ],
  });
  cleanups.push(async () => {
    await t.admin.delete(configuration);
    server.close().closeAllConnections();
  });
  const behave = (next: Mutate) => void (mutate = next);
  const isCalled = async () =>
    void (await t.eventually(async () => (await admin.apply(PROBE, { dryRun: true })).metadata.labels?.seen));
  return {
    configuration,
    behave,
    isCalled,
    /** Resolves once the server calls it. */
    async set(next: Mutate) {
      behave(next);
      await t.admin.apply(configuration);
      await isCalled();
    },
  };
}
