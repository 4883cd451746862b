import { expect, test } from '@jest/globals';
import { readFileSync } from 'node:fs';
import { Client } from '../../testbed/client.js';
import { eventually } from '../../testbed/eventually.js';
import { accessOf } from '../support/kubeconfig.js';
import * as t from '../support/objects.js';
import { startProxy } from '../support/proxy.js';
import { startAction, type Inputs } from '../support/run.js';
import { workspace } from '../support/workspace.js';

const kubeconfig = readFileSync(process.env.KUBECONFIG!, 'utf8');
const access = accessOf(kubeconfig);

/** It has no probe. It prints what it was started with, and exits a second later if the mode is `fatal`. */
const web = t.deployment('web', {
  image: 'localhost:5000/box:1',
  probe: false,
  container: {
    command: [
      'sh',
      '-c',
      'echo "$MODE $PIN $(cat /motd)"; [ "$MODE" != fatal ] || { sleep 1; exit 3; }; exec sleep 9999',
    ],
    envFrom: [{ configMapRef: { name: 'settings' } }],
    env: [{ name: 'PIN', valueFrom: { secretKeyRef: { name: 'login', key: 'pin' } } }],
    volumeMounts: [{ name: 'files', mountPath: '/motd', subPath: 'motd' }],
  },
  podSpec: { terminationGracePeriodSeconds: 1, volumes: [{ name: 'files', configMap: { name: 'files' } }] },
});

async function deployed() {
  const namespace = t.unique('restarts');
  const admin = new Client(access, namespace);
  await admin.create(t.namespace(namespace));
  await eventually(() => admin.get(t.object('v1', 'ServiceAccount', 'default')));
  const start = (MODE: string, pin: string, motd: string, inputs: Inputs = {}) => {
    const manifests = [
      t.configMap('settings', { MODE }),
      t.secret('login', { pin }),
      t.configMap('files', { motd }),
      web,
    ];
    const usual = { manifests: 'all.yaml', inventory: 'shop', namespace, kubeconfig, 'failure-grace': '3s' };
    return startAction({ ...usual, ...inputs }, { workspace: workspace({ 'all.yaml': manifests }) });
  };
  const processes = async () => {
    const pods = (await admin.list('v1', 'Pod')).filter(({ metadata }) => !metadata.deletionTimestamp);
    const logOf = ({ metadata }) => admin.request('GET', `/api/v1/namespaces/${namespace}/pods/${metadata.name}/log`);
    return (await Promise.all(pods.map(logOf))).map((log) => log.trim());
  };
  expect((await start('calm', '481516', 'hello').finished).code).toBe(0);
  expect(await processes()).toEqual(['calm 481516 hello']);
  return { admin, start, processes };
}

test.concurrent('a changed setting, a rotated secret and a changed subPath file each reach the process', async () => {
  const { start, processes } = await deployed();
  for (const [mode, pin, motd] of [
    ['loud', '481516', 'hello'],
    ['loud', '234200', 'hello'],
    ['loud', '234200', 'goodbye'],
  ]) {
    expect((await start(mode, pin, motd).finished).code).toBe(0);
    expect(await processes()).toEqual([`${mode} ${pin} ${motd}`]);
  }
});

test.concurrent('they reach it after a kill between their writes and that of the Deployment', async () => {
  const { admin, start, processes } = await deployed();
  const proxy = await startProxy({ ...access, tls: { cert: '', key: '' } }, { protocol: 'plain' });
  const running = start('loud', '234200', 'hello', { kubeconfig: proxy.kubeconfig() });
  proxy.intercept = ({ write, path }) => {
    if (!write || !path.includes('/deployments/web')) return undefined;
    running.signal('SIGKILL');
    return 'hang';
  };
  expect((await running.finished).code).toBeNull();
  await proxy.close();
  expect((await admin.get(t.secret('login'))).data.pin).toBe(btoa('234200'));
  expect(await processes()).toEqual(['calm 481516 hello']);

  expect((await start('loud', '234200', 'hello').finished).code).toBe(0);
  expect(await processes()).toEqual(['loud 234200 hello']);
});

test.concurrent('a fatal setting fails the deploy, and is rolled back', async () => {
  const { admin, start, processes } = await deployed();
  const run = await start('fatal', '481516', 'hello', { rollback: true }).finished;
  expect([run.code, run.outputs.result]).toEqual([1, 'rolled-back']);
  expect(run.log).toMatch(/exit.* 3[^]*restarted for a change of MODE/);
  expect((await admin.get(t.configMap('settings'))).data).toEqual({ MODE: 'calm' });
  expect(await processes()).toEqual(['calm 481516 hello']);
});
