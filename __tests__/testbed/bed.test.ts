import { expect, test } from '@jest/globals';
import { Client } from '../../testbed/client.js';
import * as t from '../support/index.js';
import { testPodStates } from '../support/pod-states.js';

test.concurrent.each([
  ['Deployment', t.deployment('web', { replicas: 2 }), { readyReplicas: 2 }],
  ['StatefulSet', t.statefulSet('db', { replicas: 2 }), { readyReplicas: 2 }],
  ['DaemonSet', t.daemonSet('agent'), { numberReady: 1 }],
  ['Job', t.job('seed'), { succeeded: 1 }],
  ['failing Job', t.job('seed', { image: 'app:crash' }), { failed: 1 }],
  ['PVC', t.pvc('data'), { phase: 'Bound' }],
])('the controllers bring a %s to its end state', async (_, object, status) => {
  const { admin } = await t.freshNamespace();
  await admin.apply(object);
  await t.eventually(async () => expect((await admin.get(object)).status).toMatchObject(status));
});

test.concurrent('a deleted pod goes away', async () => {
  const { admin } = await t.freshNamespace();
  const pod = await admin.create(t.pod('web'));
  await t.eventually(async () => expect((await admin.get(pod)).status.phase).toBe('Running'));
  await admin.delete(pod);
  await t.eventually(async () => expect(await admin.get(pod)).toBeUndefined());
});

test.concurrent('kubectl reads the log of a crashed container, with its environment filled in', async () => {
  const { admin, name } = await t.freshNamespace();
  await admin.apply(t.secret('login', { PASSWORD: 'swordfish' }));
  const simulate = { 'exit-code': 3, log: 'one\nbad password $(PASSWORD)' };
  await admin.create(t.pod('web', { simulate, container: { envFrom: [{ secretRef: { name: 'login' } }] } }));
  await t.eventually(async () => {
    expect(await t.kubectl(['logs', '-n', name, 'web', '--previous', '--tail=1'])).toBe('bad password swordfish\n');
  });
});

test.concurrent('a user has the given permissions and no others', async () => {
  const { name } = await t.freshNamespace();
  const { token } = await t.userWith(name, [{ resources: ['secrets'], verbs: ['list'] }]);
  const user = new Client({ ...t.bed, token }, name);
  expect(await user.list('v1', 'Secret')).toEqual([]);
  await expect(user.list('v1', 'Pod')).rejects.toMatchObject({ code: 403 });
});

test.concurrent.each([
  ['a Secret in its environment', { container: { envFrom: [{ secretRef: { name: 'late' } }] } }],
  ['a Secret that its program needs', { simulate: { needs: 'Secret/late' } }],
])('a pod that lacks %s heals when it appears', async (_, options) => {
  const { admin } = await t.freshNamespace();
  const pod = await admin.create(t.pod('web', options));
  const container = async () => (await admin.get(pod)).status.containerStatuses[0];
  await t.eventually(async () => expect((await container()).state.waiting.reason).toMatch(/ConfigError|BackOff/));
  await admin.create(t.secret('late'));
  await t.eventually(async () => expect((await container()).ready).toBe(true));
});

test.concurrent('a PVC that waits for its first pod is bound when that pod is scheduled', async () => {
  const { admin } = await t.freshNamespace();
  const pvc = await admin.create(t.pvc('data', { storageClassName: 'on-demand' }));
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
  const pod = await admin.create(t.pod('db', { podSpec: { volumes } }));
  await t.eventually(async () => expect((await admin.get(pod)).status.phase).toBe('Running'));
  expect((await admin.get(pvc)).status.phase).toBe('Bound');
});

testPodStates(t.bed.kubeconfig);
