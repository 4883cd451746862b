import { describe, expect, test } from '@jest/globals';
import { watchedApp, writesTo } from '../faults/watched.js';
import * as t from '../support/index.js';
import type { ProxiedRequest } from '../support/proxy.js';
import { app, outcomes, reportOn, succeeded, type App } from './app.js';

const hook = (phase: string) => t.annotated(t.job('migrate'), { 'kapply.dev/hook': phase });
const old = t.configMap('old');
const web = t.deployment('web');
const SHORT = { 'reconcile-timeout': '4s' };

const podsOf = async ({ admin }: App, name: string) => admin.list('v1', 'Pod', { labelSelector: `app=${name}` });

/** Sets the readiness of some of its pods, and waits until its status says so. */
async function setReady(shop: App, workload: t.Json, isReady: boolean, count = Infinity) {
  const pods = await podsOf(shop, workload.metadata.name);
  const conditions = [{ type: 'Ready', status: isReady ? 'True' : 'False' }];
  for (const pod of pods.slice(0, count)) await shop.admin.setStatus(pod, { conditions });
  const ready = isReady ? pods.length : Math.max(0, pods.length - count);
  await t.eventually(async () => ((await shop.admin.get(workload)).status.readyReplicas ?? 0) === ready);
}

/** Deploys the objects with one that is then pruned, and does `meddle` during the pre-apply hook of the next deploy. */
async function duringHook(objects: t.Json[], meddle: (shop: App) => Promise<unknown>, inputs: t.Inputs = {}) {
  const { shop, proxy, through } = await watchedApp();
  await shop.deploy([...objects, old]);
  proxy.intercept = async (request) => void (writesTo('migrate')(request) && (await meddle(shop)));
  const running = shop.start([...objects, hook('pre-apply')], { command: 'apply', ...through, ...inputs });
  return { shop, running, isPruned: async () => (await shop.admin.get(old)) === undefined };
}

describe('an unchanged object during a hook', () => {
  test.concurrent('that loses its readiness fails the run, and nothing is pruned', async () => {
    const { running, isPruned } = await duringHook([web], (shop) => setReady(shop, web, false), SHORT);
    const run = await running.finished;
    expect([outcomes(run)['Deployment/web'], await isPruned()]).toEqual(['none timed-out', false]);
    expect(reportOn(run, 'Deployment/web').message).toMatch(/^It was ready earlier in this run\..*reconcile-timeout/);
  });

  test.concurrent('that recovers in time does not', async () => {
    const { shop, running, isPruned } = await duringHook([web], (shop) => setReady(shop, web, false));
    await running.logged('Deployment/' + shop.namespace + '/web: 0 of 1');
    expect(await isPruned()).toBe(false);
    await setReady(shop, web, true);
    expect([(await running.finished).code, await isPruned()]).toEqual([0, true]);
  });

  test.concurrent.each([web, t.secret('login')])('that is deleted fails the run: $kind', async (object) => {
    const { running, isPruned } = await duringHook([object], ({ admin }) => admin.delete(object));
    const run = await running.finished;
    expect([run.code, await isPruned()]).toEqual([1, false]);
    expect(run.log).toContain('It was deleted during this run.');
  });

  test.concurrent('is found among many, of which only the changed ones are read whole', async () => {
    const many = Array.from({ length: 80 }, (_, index) => t.configMap(`many-${index}`));
    const { running } = await duringHook(many, async ({ admin }) => {
      await admin.delete(many[7]);
      await admin.patch(many[9], { data: { key: 'edited' } });
      await admin.patch(many[11], { metadata: { labels: { added: 'harmless' } } });
    });
    const failed = (await running.finished).result.objects.filter(({ status }) => status === 'failed');
    expect(failed.map(({ name }) => name).sort()).toEqual(['many-7', 'many-9']);
  });

  const image = { spec: { template: { spec: { containers: [{ name: 'app', image: 'app:other' }] } } } };
  const port = { spec: { ports: [{ port: 80, targetPort: 81 }] } };
  const service = t.service('web', { ports: [{ port: 80, targetPort: 8080 }] });
  const scaled = t.deployment('web', { replicas: 1 });
  test.concurrent.each([
    ['an image', web, image, 'operator', 1],
    ['a setting', t.configMap('settings'), { data: { key: null } }, 'operator', 1],
    ['no replicas', scaled, { spec: { replicas: 0 } }, 'operator', 1],
    ['a port, by hand', service, port, 'kubectl-edit', 1],
    ['a port, by a controller', service, port, 'operator', 0],
    ['more replicas', scaled, { spec: { replicas: 2 } }, 'kubectl', 0],
  ])(
    'that is given %s is reported, and fails the run if that undoes the deploy',
    async (_, object, patch, manager, code) => {
      const { running } = await duringHook([object], ({ admin }) =>
        admin.patch(object, patch, { manager, strategic: true }),
      );
      const run = await running.finished;
      expect([run.code, run.log]).toEqual([code, expect.stringContaining('It was changed during this run')]);
    },
  );

  test.concurrent('that is a completed Job may be removed', async () => {
    const job = t.job('seed');
    const { running } = await duringHook([job], ({ admin }) => admin.delete(job));
    expect(outcomes(succeeded(await running.finished))['Job/seed']).toBe('none ready');
  });
});

describe('a workload whose rollout has finished', () => {
  test.concurrent.each([t.deployment('web', { replicas: 4 }), t.statefulSet('web', { replicas: 3 })])(
    'needs only its minimum availability: $kind',
    async (workload) => {
      const { shop, running, isPruned } = await duringHook([workload], (shop) => setReady(shop, workload, false, 1));
      expect([(await running.finished).code, await isPruned()]).toEqual([0, true]);
      expect(reportOn(await shop.deploy(), `${workload.kind}/web`).message).toMatch(/^Available, with \d of \d pods/);
      expect((await shop.status()).code).toBe(1);

      await setReady(shop, workload, false, 2);
      expect((await shop.apply(undefined, SHORT)).outputs.result).toBe('timed-out');
    },
  );

  test.concurrent('is not one whose only new pod, above its partition, is down', async () => {
    const shop = await app();
    const spec = { updateStrategy: { rollingUpdate: { partition: 2 } } };
    await shop.deploy([t.statefulSet('db', { replicas: 3, spec })]);
    await shop.deploy([t.statefulSet('db', { replicas: 3, spec, image: 'app:unready' })], { wait: false });
    await t.eventually(async () => (await shop.admin.get(t.statefulSet('db'))).status.updatedReplicas === 1);
    expect((await shop.apply(undefined, SHORT)).outputs.result).toBe('timed-out');
  });

  test.concurrent('needs all the replicas that its manifest adds, also in a second attempt', async () => {
    const shop = await app({ 'failure-grace': '0', 'reconcile-timeout': '30s' });
    await shop.deploy([t.deployment('web', { replicas: 4 })]);
    await shop.admin.create(t.object('v1', 'ResourceQuota', 'pods', { spec: { hard: { pods: '4' } } }));
    const grown = t.deployment('web', { replicas: 5 });
    for (let attempt = 0; attempt < 2; attempt++) expect((await shop.apply([grown], SHORT)).code).not.toBe(0);
  });
});

test.concurrent('a rollout that someone undoes while it is awaited is not green', async () => {
  const shop = await app();
  await shop.deploy([web]);
  const running = shop.start([t.deployment('web', { image: 'app:unready' })], { command: 'apply' });
  await running.logged('pod ready');
  await shop.admin.patch(web, { spec: { template: web.spec.template } }, { manager: 'kubectl-rollout' });
  const run = await running.finished;
  expect([run.code, reportOn(run, 'Deployment/web').message]).toEqual([
    1,
    expect.stringContaining('image (by kubectl-rollout)'),
  ]);
});

test.concurrent('a controller may fill the placeholder of a new Secret', async () => {
  const { shop, proxy, through } = await watchedApp();
  const certificate = t.secret('certificate', { key: 'placeholder' });
  const fill = () => shop.admin.patch(certificate, { stringData: { key: 'issued' } }, { manager: 'issuer' });
  proxy.intercept = async (request) => void (writesTo('web')(request) && (await fill()));
  const run = await shop.deploy([certificate, web], through);
  expect(run.result.warnings).toEqual([expect.stringContaining('data.key (by issuer)')]);
});

test.concurrent('a workload that breaks while a slow prune goes on fails the run', async () => {
  const shop = await app();
  const held = t.configMap('held');
  await shop.deploy([web, held]);
  await shop.admin.patch(held, { metadata: { finalizers: ['example.com/hold'] } });
  const running = shop.start([web], { command: 'apply', ...SHORT });
  await running.logged('example.com/hold');
  await setReady(shop, web, false);
  await shop.admin.patch(held, { metadata: { finalizers: null } });
  expect(outcomes(await running.finished)).toEqual({
    'Deployment/web': 'none timed-out',
    'ConfigMap/held': 'delete done',
  });
});

describe('old pods that are slow to stop', () => {
  const slow = (image: string, stopAfter: string) =>
    t.deployment('web', { image, simulate: { 'stop-after': stopAfter } });

  test.concurrent('are gone before a post-apply hook starts', async () => {
    const { shop, proxy, through } = await watchedApp();
    await shop.deploy([slow('app:1', '3s')]);
    let images;
    proxy.intercept = async (request: ProxiedRequest) => {
      if (writesTo('migrate')(request))
        images = (await podsOf(shop, 'web')).map(({ spec }) => spec.containers[0].image);
    };
    await shop.deploy([slow('app:2', '3s'), hook('post-apply')], through);
    expect(images).toEqual(['app:2']);
  });

  test.concurrent('hold up no run that has nothing more to do, and fail a hook that cannot wait so long', async () => {
    const shop = await app();
    const stuck = (image: string) => {
      const workload = slow(image, '200s');
      workload.spec.template.spec.terminationGracePeriodSeconds = 200;
      return workload;
    };
    await shop.deploy([stuck('app:1')]);
    await shop.deploy([stuck('app:2')]);
    expect(await podsOf(shop, 'web')).toHaveLength(2);

    const run = await shop.apply([stuck('app:2'), t.annotated(hook('post-apply'), { 'kapply.dev/timeout': '1s' })]);
    expect(reportOn(run, 'Job/migrate')).toMatchObject({
      status: 'timed-out',
      message: expect.stringMatching(/old pods to stop.*kapply.dev\/timeout/),
    });
    expect(await shop.admin.get(t.job('migrate'))).toBeUndefined();
  });
});
