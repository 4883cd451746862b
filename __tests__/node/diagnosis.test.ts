import { beforeAll, expect, test } from '@jest/globals';
import { readFileSync } from 'node:fs';
import { Client } from '../../testbed/client.js';
import { eventually } from '../../testbed/eventually.js';
import { accessOf } from '../support/kubeconfig.js';
import * as t from '../support/objects.js';
import { runAction } from '../support/run.js';
import { workspace } from '../support/workspace.js';

const kubeconfig = readFileSync(process.env.KUBECONFIG!, 'utf8');
const [namespace, image] = [t.unique('faults'), 'localhost:5000/box:1'];
const shell = (script: string) => ({ command: ['sh', '-c', script] });
const pin = (key: string) => ({ env: [{ name: 'PIN', valueFrom: { secretKeyRef: { name: 'login', key } } }] });
const failing = { periodSeconds: 1, failureThreshold: 1, exec: { command: ['false'] } };

function deployment(name: string, container: object, podSpec: object = {}) {
  return t.deployment(name, {
    image,
    probe: false,
    container,
    podSpec: { terminationGracePeriodSeconds: 1, ...podSpec },
  });
}

function mounting(name: string, volume: object) {
  return deployment(name, { volumeMounts: [{ name: 'v', mountPath: '/v' }] }, { volumes: [{ name: 'v', ...volume }] });
}

const FAULTS: [any, RegExp][] = [
  [
    deployment('crash', { ...shell('echo "bad pin $PIN"; exit 3'), ...pin('pin') }),
    /^Container app of pod crash-\S+ .*code 3/,
  ],
  [deployment('brief', shell('sleep 1; exit 5')), /^Container app of pod brief-\S+ .*code 5/],
  [
    deployment(
      'sidecar',
      {},
      { initContainers: [{ name: 'proxy', image, restartPolicy: 'Always', ...shell('sleep 1; exit 6') }] },
    ),
    /container proxy of pod sidecar-\S+ .*code 6/,
  ],
  [deployment('pull', { image: 'localhost:5000/absent:1' }), /cannot pull the image localhost:5000\/absent:1/],
  [deployment('command', { command: ['absent'] }), /cannot start: .*executable file not found/],
  [deployment('secret', { envFrom: [{ secretRef: { name: 'absent' } }] }), /cannot start: secret "absent" not found/],
  [deployment('key', pin('absent')), /couldn't find key absent in Secret/],
  [mounting('volume', { configMap: { name: 'absent' } }), /configmap "absent" not found/],
  [deployment('readiness', { readinessProbe: failing }), /fails its readiness probe/],
  [deployment('liveness', { livenessProbe: failing, readinessProbe: failing }), /fails its (liveness|readiness) probe/],
  [
    deployment('init', {}, { initContainers: [{ name: 'setup', image, ...shell('exit 4') }] }),
    /^Init container setup .*code 4/,
  ],
  [
    deployment('memory', {
      command: ['dd', 'if=/dev/zero', 'of=/dev/null', 'bs=100M', 'count=1'],
      resources: { limits: { memory: '24Mi' } },
    }),
    /ran out of memory/,
  ],
  [
    deployment('quota', { resources: { requests: { 'ephemeral-storage': '2Gi' } } }),
    /cannot be created: .*exceeded quota/,
  ],
  [deployment('size', { resources: { requests: { cpu: '999' } } }), /too small for its request of 999 cpu/],
  [
    deployment('service-account', {}, { serviceAccountName: 'absent' }),
    /^Its pods cannot be created: .*serviceaccount "absent"/,
  ],
  [mounting('pvc', { persistentVolumeClaim: { claimName: 'data' } }), /waiting for the unbound PVC data/],
  [t.job('job', { image, container: shell('echo no such table; exit 2') }), /^The Job failed .* exited with code 2/],
];

let run: Awaited<ReturnType<typeof runAction>>;
const reportOf = (name: string) => run.result.objects.find((object: any) => object.name === name);

beforeAll(async () => {
  const admin = new Client(accessOf(kubeconfig));
  await admin.create(t.namespace(namespace));
  await eventually(async () =>
    Boolean(await admin.get(t.inNamespace(t.object('v1', 'ServiceAccount', 'default'), namespace))),
  );
  await admin.create(t.inNamespace(t.secret('login', { pin: '481516' }), namespace));
  await admin.create(t.inNamespace(t.pvc('data'), namespace));
  const quota = t.object('v1', 'ResourceQuota', 'disk', { spec: { hard: { 'requests.ephemeral-storage': '1Gi' } } });
  await admin.create(t.inNamespace(quota, namespace));
  const objects = [deployment('works', {}), ...FAULTS.map(([object]) => object)];
  const inputs = {
    manifests: 'all.yaml',
    inventory: 'faults',
    namespace,
    kubeconfig,
    'failure-grace': '3s',
    'reconcile-timeout': '45s',
  };
  run = await runAction(inputs, { workspace: workspace({ 'all.yaml': objects }) });
});

test.each(FAULTS.map(([{ metadata }, cause]) => [metadata.name, cause]))('%s: the log says why', (name, cause) => {
  const { message } = reportOf(name)!;
  expect(message).toMatch(cause);
  expect(run.log).toContain(message);
});

test('the run fails, and still reports what works', () => {
  expect([run.code, reportOf('works')?.status, reportOf('pull')?.status]).toEqual([1, 'ready', 'failed']);
});

test("a container's last lines are shown without its Secret", () => {
  expect(run.log).toContain('no such table');
  expect(run.log).toContain('bad pin ***');
  expect(run.log + run.summary).not.toContain('481516');
});
