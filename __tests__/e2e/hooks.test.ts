import { expect, test } from '@jest/globals';
import { watchedApp, writesTo } from '../faults/watched.js';
import * as t from '../support/index.js';
import { app, outcomes, reportOn, succeeded } from './app.js';
import { recordedApply } from './recorded.js';

const RBAC = 'rbac.authorization.k8s.io';
const hook = (phase: string, name: string, options: t.WorkloadOptions = {}) =>
  t.annotated(t.job(name, options), { 'kapply.dev/hook': `${phase}-apply` });
const dependent = (object: object, namespace: string, group: string, kindAndName: string) =>
  t.annotated(object, { 'config.kubernetes.io/depends-on': `${group}/namespaces/${namespace}/${kindAndName}` });
const FAILING = { simulate: { 'exit-code': 1, log: 'no such table' } };

test.concurrent('what a pre-apply hook needs goes first, then the hook, then the rest', async () => {
  const shop = await app();
  const envFrom = [{ secretRef: { name: 'login' } }, { configMapRef: { name: 'tuning', optional: true } }];
  const migrate = hook('pre', 'migrate', {
    podSpec: { serviceAccountName: 'migrator' },
    container: { envFrom },
    simulate: { 'exit-after': '1s' },
  });
  const binding = t.object(`${RBAC}/v1`, 'RoleBinding', 'migrator', {
    roleRef: { apiGroup: RBAC, kind: 'Role', name: 'migrator' },
    subjects: [{ kind: 'ServiceAccount', name: 'migrator' }],
  });
  const run = await recordedApply(shop, [
    hook('post', 'smoke'),
    t.deployment('web'),
    t.service('web'),
    dependent(migrate, shop.namespace, 'apps', 'StatefulSet/db'),
    t.statefulSet('db'),
    t.service('db'),
    binding,
    t.object(`${RBAC}/v1`, 'Role', 'migrator'),
    t.object('v1', 'ServiceAccount', 'migrator'),
    t.secret('login'),
    t.configMap('tuning'),
  ]);
  succeeded(run);
  expect(run.writes.slice(7)).toEqual([
    'apply jobs/migrate',
    'apply services/web',
    'apply deployments/web',
    'apply jobs/smoke',
  ]);
  const [job, web] = await Promise.all([shop.admin.get(migrate), shop.admin.get(t.service('web'))]);
  expect(Number(job.metadata.resourceVersion)).toBeLessThan(Number(web.metadata.resourceVersion));
  expect(job.status.succeeded).toBe(1);
  expect((await recordedApply(shop)).writes).toEqual([]);
});

test.concurrent('a hook runs again after it failed, when it changes, and when the deploy does', async () => {
  const shop = await app();
  const set = (smoke: t.WorkloadOptions, image = 'app:1') => [
    hook('pre', 'migrate'),
    t.deployment('web', { image }),
    hook('post', 'smoke', smoke),
  ];
  const failed = await shop.apply(set(FAILING));
  expect(outcomes(failed)).toMatchObject({ 'Deployment/web': 'create ready', 'Job/smoke': 'create failed' });
  expect(failed.log).toContain('no such table');

  const RERUN = ['delete jobs/smoke', 'apply jobs/smoke'];
  expect(await recordedApply(shop)).toMatchObject({ code: 1, writes: RERUN });
  expect(await recordedApply(shop, set({}))).toMatchObject({ code: 0, writes: RERUN });
  expect(succeeded(await shop.plan()).outputs).toMatchObject({ changed: 'false', unchanged: '3' });

  // Its time to live makes no difference, not even between the plan and the gate.
  const plan = succeeded(await shop.plan(set({}, 'app:2'), { 'max-deletes': 0 }));
  expect(reportOn(plan, 'Job/smoke')).toMatchObject({ hook: true, action: 'replace', diff: [] });
  await shop.admin.delete(t.job('migrate'));
  await t.eventually(async () => !(await shop.admin.get(t.job('migrate'))));
  expect(await recordedApply(shop, undefined, { 'expect-plan': plan.outputs['plan-id'] })).toMatchObject({
    code: 0,
    writes: ['apply jobs/migrate', 'apply deployments/web', ...RERUN],
  });
});

test.concurrent('a failed pre-apply hook stops the deploy, and hooks: false goes ahead without it', async () => {
  const shop = await app();
  const web = (image: string) => dependent(t.deployment('web', { image }), shop.namespace, 'batch', 'Job/migrate');
  await shop.deploy([hook('pre', 'migrate'), web('app:1'), t.configMap('old')]);

  const failed = await recordedApply(shop, [hook('pre', 'migrate', FAILING), web('app:2')], { wait: false });
  expect(failed).toMatchObject({ code: 1, writes: ['delete jobs/migrate', 'apply jobs/migrate'] });

  const urgent = await recordedApply(shop, undefined, { hooks: false });
  expect(urgent).toMatchObject({ code: 0, writes: ['apply deployments/web', 'delete configmaps/old'] });
  expect(reportOn(urgent, 'Job/migrate')).toMatchObject({ status: 'skipped', message: expect.stringMatching(/hooks/) });
  expect(outcomes(await shop.plan())).toEqual({ 'Job/migrate': 'replace planned', 'Deployment/web': 'none planned' });
});

test.concurrent('what depends on a post-apply hook comes after it, and does not bring it forward', async () => {
  const shop = await app();
  const run = await recordedApply(shop, [
    dependent(t.service('web'), shop.namespace, 'batch', 'Job/smoke'),
    hook('post', 'smoke'),
    t.deployment('web', { simulate: { 'ready-after': '1s' } }),
  ]);
  expect(run).toMatchObject({ code: 0, writes: ['apply deployments/web', 'apply jobs/smoke', 'apply services/web'] });
});

test.concurrent('a hook runs again when only a secret value in it changed', async () => {
  const shop = await app();
  const migrate = hook('pre', 'migrate', { container: { args: ['${var.password}'] } });
  await shop.deploy([migrate], { 'secret-vars': 'password: first-password' });
  const same = await shop.plan(undefined, { 'secret-vars': 'password: first-password' });
  expect(outcomes(same)).toEqual({ 'Job/migrate': 'none planned' });
  const run = await shop.deploy(undefined, { 'secret-vars': 'password: second-password' });
  expect(outcomes(run)).toEqual({ 'Job/migrate': 'replace ready' });
  expect(reportOn(run, 'Job/migrate').diff).toMatchObject([{ path: expect.stringContaining('args') }]);
  expect(run.log + JSON.stringify(run.result)).not.toMatch(/(first|second)-password/);
});

test.concurrent('a bare Pod as a hook must complete, and a PVC that awaits its pod holds up no hook', async () => {
  const shop = await app();
  const mounts = (claimName: string) => ({ volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }] });
  const pod = t.pod('check', {
    podSpec: { restartPolicy: 'Never', ...mounts('scratch') },
    simulate: { 'exit-after': '1s' },
  });
  const pvcs = ['scratch', 'data'].map((name) => t.pvc(name, { storageClassName: 'on-demand' }));
  const hooks = [pod, pvcs[1]].map((one) => t.annotated(one, { 'kapply.dev/hook': 'pre-apply' }));
  await shop.deploy([...hooks, pvcs[0], t.deployment('web', { podSpec: mounts('data') })]);
  expect((await shop.admin.get(pod)).status.phase).toBe('Succeeded');
  expect(succeeded(await shop.plan()).outputs.changed).toBe('false');
});

test.concurrent('test and delete hooks are never applied, and an install hook runs once', async () => {
  const shop = await app();
  const helmJob = (name: string, event: string) => t.annotated(t.job(name), { 'helm.sh/hook': event });
  const set = (image: string) => [
    t.deployment('web', { image }),
    helmJob('wipe', 'pre-delete'),
    helmJob('smoke', 'test'),
    helmJob('prepare', 'pre-install'),
  ];
  const first = await recordedApply(shop, set('app:1'));
  expect(first).toMatchObject({ code: 0, writes: ['apply jobs/prepare', 'apply deployments/web'] });
  expect(outcomes(first)).toMatchObject({ 'Job/wipe': 'none skipped', 'Job/smoke': 'none skipped' });
  expect(first.log).toMatch(/wipe.*pre-delete hook/);
  expect(await recordedApply(shop, set('app:2'))).toMatchObject({ code: 0, writes: ['apply deployments/web'] });

  await shop.destroy();
  expect(await shop.admin.list('batch/v1', 'Job')).toEqual([]);
});

test.concurrent('under SkipInvalid, an object that the server rejects is no reason to run the hooks', async () => {
  const shop = await app({ 'validation-policy': 'SkipInvalid' });
  const rejected = t.service('rejected', { ports: [{ port: 99_999 }] });
  const set = (key: string) => [
    hook('pre', 'migrate'),
    t.configMap('settings', { key }),
    rejected,
    t.annotated(t.configMap('script', { 'bad key': '' }), { 'kapply.dev/hook': 'pre-apply' }),
    dependent(t.configMap('follower'), shop.namespace, '', 'Service/rejected'),
  ];
  await shop.deploy(set('1'));
  expect(await recordedApply(shop)).toMatchObject({ code: 0, writes: [], outputs: { changed: 'false' } });
  expect((await recordedApply(shop, set('2'))).writes).toContain('apply jobs/migrate');
});

test.concurrent.each([
  ['is cancelled', {}, {}],
  [
    'times out, and its delete policy removes it',
    { 'helm.sh/hook-delete-policy': 'hook-failed' },
    { 'reconcile-timeout': '2s' },
  ],
])('after a hook %s, its pod is gone before the next one starts', async (_, annotations, inputs) => {
  const { shop, proxy, through } = await watchedApp();
  const pods = async () => (await shop.admin.list('v1', 'Pod')).map(({ metadata }) => metadata.name);
  const slow = t.annotated(
    hook('pre', 'migrate', { simulate: { 'exit-after': '10m', 'stop-after': '4s' } }),
    annotations,
  );
  const first = shop.start([slow], inputs);
  await t.eventually(async () => (await shop.admin.list('v1', 'Pod'))[0]?.status.phase === 'Running');
  if (!('reconcile-timeout' in inputs)) first.signal('SIGINT');
  expect((await first.finished).code).toBe(1);

  let podsAtStart: string[] | undefined;
  proxy.intercept = async (request) => {
    if (writesTo('migrate')(request) && request.method === 'PATCH') podsAtStart = await pods();
  };
  await shop.deploy([hook('pre', 'migrate')], through);
  expect(podsAtStart).toEqual([]);
});
