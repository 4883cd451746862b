import { expect, test } from '@jest/globals';
import type { Json } from '../../testbed/client.js';
import { app, reportOn, succeeded, type App } from '../e2e/app.js';
import * as t from '../support/index.js';
import { startProxy } from '../support/proxy.js';
import { markReady, ownedBy } from './controllers.js';

const [DATABASE, REVISION, FLEET] = [t.crd('Database'), t.crd('Revision'), t.crd('Fleet', { scope: 'Cluster' })];
await Promise.all([DATABASE, REVISION, FLEET].map(t.installCrd));

const db = (spec: Json = {}) => t.customResource(DATABASE, 'db', spec);
const CRASHING = { image: 'db:crash', simulate: { log: 'bad config line 7' } };
const FAST = { 'failure-grace': '1s', 'reconcile-timeout': '90s' };

/** A resource that an earlier run deployed, and that its operator calls ready. */
async function deployed(resource = db()) {
  const shop = await app(FAST);
  await shop.deploy([resource], { wait: false });
  const owner = await markReady(shop, await shop.admin.get(resource));
  const make = (object: Json, by = owner) => shop.admin.apply(ownedBy(by, object));
  return { shop, owner, make };
}

function untilCrashed({ admin }: App) {
  return t.eventually(async () => JSON.stringify(await admin.list('v1', 'Pod')).includes('CrashLoopBackOff'));
}

function expectCrash(run: t.ActionRun, name = 'Database/db') {
  const { status, message, diagnosis } = reportOn(run, name);
  expect([run.code, status, message]).toEqual([1, 'failed', expect.stringMatching(/Container app of pod db/)]);
  expect(diagnosis?.logs).toMatchObject([{ lines: ['bad config line 7'] }]);
}

test.concurrent.each([
  ['a StatefulSet', t.statefulSet('db', CRASHING)],
  ['a Deployment', t.deployment('db', CRASHING)],
  ['a DaemonSet', t.daemonSet('db', CRASHING)],
  ['a ReplicaSet', { ...t.deployment('db', CRASHING), kind: 'ReplicaSet' }],
  ['a Job', t.job('db', { ...CRASHING, podSpec: { restartPolicy: 'OnFailure' }, spec: { backoffLimit: 99 } })],
  ['no workload', t.pod('db', CRASHING)],
])(
  'an unchanged resource that says Ready fails a deploy and status when its pods crash, under %s',
  async (_, workload) => {
    const { shop, make } = await deployed();
    await make(workload);
    await untilCrashed(shop);
    expectCrash(await shop.apply());
    expectCrash(await shop.status());
  },
);

test.concurrent.each([
  ['says Ready before its pods have started', true],
  ['says nothing', false],
])('a new resource that %s fails when they crash', async (_, isMarked) => {
  const shop = await app(FAST);
  const run = shop.start([db()]);
  const owner = await t.eventually(async () => (await shop.admin.get(db())) ?? false);
  await shop.admin.apply(
    ownedBy(
      owner,
      t.statefulSet('db', { ...CRASHING, probe: false, simulate: { ...CRASHING.simulate, 'exit-after': '1s' } }),
    ),
  );
  if (isMarked) await markReady(shop, owner);
  expectCrash(await run.finished);
});

test.concurrent('a new spec waits for the new pods, and the old ones that crash do not fail it', async () => {
  const { shop, make } = await deployed();
  await make(t.deployment('db', CRASHING));
  await untilCrashed(shop);
  const run = shop.start([db({ version: 2 })], { 'failure-grace': '30s' });
  await run.logged('has not yet seen the change');
  await make(t.deployment('db', { image: 'db:2', simulate: { 'ready-after': '3s' } }));
  await markReady(shop, await shop.admin.get(db()));
  succeeded(await run.finished);
  expect((await shop.admin.get(t.deployment('db'))).status).toMatchObject({ replicas: 1, availableReplicas: 1 });
});

test.concurrent('pods are found through revisions, of which only the newest counts', async () => {
  const { shop, make } = await deployed();
  const old = await make(t.customResource(REVISION, 'db-1'));
  await make(t.deployment('db-1', CRASHING), old);
  await untilCrashed(shop);
  expectCrash(await shop.status());
  await t.eventually(() => Date.now() > Date.parse(old.metadata.creationTimestamp) + 1000);
  await make(t.deployment('db-2'), await make(t.customResource(REVISION, 'db-2')));
  await shop.deploy();
});

test.concurrent("a cluster-wide resource's pods are found in the deploy's namespace", async () => {
  const fleet = t.customResource(FLEET, t.unique('fleet'));
  const { shop, make } = await deployed(fleet);
  await make(t.deployment('db', CRASHING));
  await untilCrashed(shop);
  expectCrash(await shop.apply(), `Fleet/${fleet.metadata.name}`);
});

test.concurrent("ended Jobs, evicted, stopping and standby pods, and other owners' pods fail nothing", async () => {
  const { shop, make } = await deployed();
  const evicted = await make(t.pod('evicted', { simulate: { manual: 'true' } }));
  await shop.admin.setStatus(evicted, { phase: 'Failed', reason: 'Evicted' });
  const stopping = await make({
    ...t.pod('stopping', CRASHING),
    metadata: { name: 'stopping', finalizers: ['example.com/hold'] },
  });
  await untilCrashed(shop);
  await shop.admin.delete(stopping);
  await make(t.job('failed', { image: 'app:crash' }));
  await make(t.job('running', { simulate: { 'exit-after': '1h' } }));
  await make(t.pod('leader'));
  await make(t.pod('standby', { image: 'db:unready' }));
  await make(t.deployment('other', CRASHING), await shop.admin.create(t.customResource(DATABASE, 'other')));
  await t.eventually(async () => (await shop.admin.get(t.job('failed'))).status.failed === 1);
  await t.eventually(async () => (await shop.admin.get(t.pod('standby'))).status.phase === 'Running');
  await shop.deploy();
  succeeded(await shop.status());
});

test.concurrent('a failed Job explains the failure that a resource reports', async () => {
  const { shop, owner, make } = await deployed();
  await make(t.job('db', CRASHING));
  await t.eventually(async () => JSON.stringify((await shop.admin.get(t.job('db'))).status).includes('"Failed"'));
  await shop.admin.setStatus(owner, { conditions: [{ type: 'Ready', status: 'False', reason: 'MigrationFailed' }] });
  const { message, diagnosis } = reportOn(await shop.apply(), 'Database/db');
  expect([message, diagnosis?.logs[0].lines]).toEqual([
    expect.stringMatching(/MigrationFailed.*The Job failed/),
    ['bad config line 7'],
  ]);
});

test.concurrent("the user's own check, and a user who may not list, go by the status alone", async () => {
  const { shop, owner, make } = await deployed();
  await make(t.statefulSet('db', CRASHING));
  await untilCrashed(shop);
  await shop.deploy(undefined, {
    'health-checks': JSON.stringify([{ apiVersion: owner.apiVersion, kind: 'Database', current: 'true' }]),
  });
  const verbs = ['get', 'create', 'patch', 'delete'];
  const { kubeconfig } = await t.userWith(shop.namespace, [{ resources: ['configmaps', 'databases'], verbs }]);
  expect((await shop.deploy(undefined, { kubeconfig })).result.warnings).toEqual([]);
});

test.concurrent('the requests do not grow with the resources, and a deploy without any pays none', async () => {
  const shop = await app(FAST);
  const proxy = await startProxy(t.bed);
  const readsOf = async (manifests: object[], inventory: string) => {
    proxy.requests.length = 0;
    await shop.deploy(manifests, { inventory, kubeconfig: proxy.kubeconfig(shop.namespace) });
    return proxy.requests.filter(({ path }) =>
      /\/(pods|deployments|statefulsets|daemonsets|jobs|replicasets)\b/.test(path),
    );
  };
  try {
    const resources = Array.from({ length: 30 }, (_, index) => t.customResource(DATABASE, `db-${index}`));
    await shop.deploy(resources, { wait: false });
    for (const resource of resources) {
      const owner = await markReady(shop, await shop.admin.get(resource));
      const workload = t.deployment(owner.metadata.name, { replicas: 0 });
      await shop.admin.create(
        ownedBy(owner, { ...workload, metadata: { ...workload.metadata, labels: { by: 'operator' } } }),
      );
    }
    const reads = await readsOf(resources, 'shop');
    // Six for each look, and a slow machine may need another look for the verification.
    expect(reads.length).toBeLessThanOrEqual(18);
    const whole = reads.filter(({ headers }) => !headers.accept?.includes('PartialObjectMetadata'));
    expect(
      new Set(
        whole.map(({ path }) =>
          /\w+\?.*labelSelector=[^&]*/.exec(decodeURIComponent(path))?.[0].replace(/\?.*=(?=by)/, ' '),
        ),
      ),
    ).toEqual(new Set(['deployments by=operator']));
    expect(await readsOf([t.configMap('settings')], 'plain')).toEqual([]);
  } finally {
    await proxy.close();
  }
});
