import { expect, test } from '@jest/globals';
import { app, INVENTORY, outcomes, succeeded, type App } from '../e2e/app.js';
import * as t from '../support/index.js';
import { asRun, HELD, historyOf, isWrite, letFinish, LOCK, watchedApp } from './watched.js';

const version = (key: string) => [t.configMap('settings', { key })];
const deployed = async ({ admin }: App) => (await admin.get(t.configMap('settings'))).data.key;

function fromLaptop({ namespace, kubeconfig, workspace }: App, command: string, ...manifests: string[]) {
  const flags = ['--inventory', INVENTORY, '--namespace', namespace, '--kubeconfig', kubeconfig];
  return t.runCli([command, ...manifests, ...flags], { workspace, env: { USER: 'operator' } });
}

test.concurrent('the inventory records who ran last, and how that went', async () => {
  const shop = await app();
  await shop.deploy(version('1'), {}, asRun(7));
  expect((await historyOf(shop)).lastRun).toMatchObject({
    command: 'apply',
    repository: 'example/shop',
    commit: 'a'.repeat(40),
    runUrl: 'https://github.example/example/shop/actions/runs/7',
    conditions: [
      { type: 'Running', status: 'True', reason: 'Successful', result: { ok: 1, changed: 1, skipped: 0, failures: 0 } },
    ],
  });

  await shop.apply([...version('1'), HELD], { 'reconcile-timeout': '1s' }, asRun(8));
  expect((await historyOf(shop)).lastRun.conditions).toMatchObject([
    {
      type: 'Failure',
      status: 'True',
      message: expect.stringContaining('held'),
      result: { ok: 1, changed: 1, failures: 1 },
    },
    { type: 'Running', status: 'False' },
  ]);
});

test.concurrent('an older run is refused after its wait and as a re-run, but a new run may go back', async () => {
  const { shop, proxy, through } = await watchedApp();
  const newer = shop.start([...version('2'), HELD], {}, asRun(100));
  await t.eventually(async () => (await shop.admin.get(HELD)) !== undefined);
  const older = shop.start(version('1'), through, asRun(99));
  await older.logged('held by run 100');
  await letFinish(shop);
  succeeded(await newer.finished);

  const refused = [
    await older.finished,
    await shop.apply(undefined, { ...through, 'inventory-policy': 'AdoptAll' }, asRun(99, { GITHUB_RUN_ATTEMPT: '2' })),
    await shop.apply(undefined, { ...through, command: 'destroy' }, asRun(99)),
  ];
  for (const { code, result } of refused) {
    expect([code, result.error?.message]).toEqual([
      1,
      expect.stringMatching(/\(99\) is outdated.*run 100 .*start a new run/),
    ]);
  }
  expect(proxy.requests.filter(isWrite)).toEqual([]);
  expect([await deployed(shop), await shop.admin.get(LOCK)]).toEqual(['2', undefined]);

  await shop.deploy(undefined, {}, asRun(101));
  await shop.deploy(undefined, {}, asRun(101, { GITHUB_RUN_ATTEMPT: '2' }));
  expect(await deployed(shop)).toBe('1');
});

test.concurrent('a deploy that changes nothing still makes older runs outdated', async () => {
  const shop = await app();
  await shop.deploy(version('1'), {}, asRun(1));
  await shop.deploy(version('1'), {}, asRun(3));
  expect((await shop.apply(version('2'), {}, asRun(2))).log).toContain('outdated');
});

test.concurrent('another repository is refused unless it adopts, and a renamed one is not', async () => {
  const { shop, proxy, through } = await watchedApp();
  const stranger = asRun(5, { GITHUB_REPOSITORY: 'example/blog', GITHUB_REPOSITORY_ID: '43' });
  await shop.deploy(version('1'), {}, asRun(10));
  await shop.deploy(undefined, {}, asRun(11, { GITHUB_REPOSITORY: 'example/store' }));
  for (const command of ['plan', 'apply', 'destroy']) {
    const { result } = await shop.apply(version('2'), { ...through, command }, stranger);
    expect(result.error?.message).toMatch(/another repository, example\/store \(ID 42\).*inventory-policy: AdoptAll/);
  }
  const repair = await shop.reconcile(version('1'), { ...through, period: '1s' }, stranger);
  expect(repair.result.error?.message).toContain('another repository');
  expect(proxy.requests.filter(isWrite)).toEqual([]);

  await shop.deploy(version('2'), { 'inventory-policy': 'AdoptAll' }, stranger);
  expect(await deployed(shop)).toBe('2');
  expect((await shop.apply(undefined, {}, asRun(12))).log).toContain('another repository, example/blog');
});

test.concurrent('a second workflow under the same inventory name is refused before any write', async () => {
  const { shop, proxy, through } = await watchedApp();
  shop.workspace.write({
    'web/a.yaml': t.configMap('web'),
    'jobs/a.yaml': t.configMap('jobs'),
    'more/a.yaml': t.configMap('more'),
  });
  await shop.deploy(undefined, { manifests: ['web/', 'more'] });
  for (const inputs of [{}, { 'inventory-policy': 'AdoptAll' }, { 'allow-delete': 'ConfigMap/web' }]) {
    const { result } = await shop.apply(undefined, { manifests: 'jobs/', ...through, ...inputs });
    expect(result.error?.message).toMatch(/would delete objects.*from web and more.*are jobs.*more.*to allow-delete/);
  }
  expect(proxy.requests.filter(isWrite)).toEqual([]);

  const respelt = await shop.deploy(undefined, { manifests: './web' });
  expect(outcomes(respelt)).toMatchObject({ 'ConfigMap/more': 'delete done' });
  await shop.deploy(undefined, { manifests: 'jobs/', 'allow-delete': 'ConfigMap/web' });
  expect(await shop.listed()).toEqual(['ConfigMap/jobs']);

  shop.workspace.write({ 'moved/a.yaml': t.configMap('jobs') });
  await shop.deploy(undefined, { manifests: 'moved' });
});

test.concurrent(
  'a deploy to another namespace under the same inventory prunes only what allow-delete selects',
  async () => {
    const [shop, a, b] = await Promise.all([app(), t.freshNamespace(), t.freshNamespace()]);
    const to = ({ name }: t.TestNamespace) => ({ namespace: name, 'inventory-namespace': shop.namespace });
    await shop.deploy([...version('1'), t.secret('login')], to(a));
    for (const inputs of [{}, { command: 'plan' }, { 'inventory-policy': 'AdoptAll' }]) {
      const { result } = await shop.apply(undefined, { ...to(b), ...inputs });
      expect(result.error?.message).toMatch(
        new RegExp(`to the namespace ${a.name}, but its namespace is ${b.name}.*whole kinds: ConfigMap, Secret`),
      );
    }
    const found = () => Promise.all([a, b].map(async ({ admin }) => Boolean(await admin.get(t.secret('login')))));
    expect(await found()).toEqual([true, false]);

    await shop.deploy(undefined, { ...to(b), 'allow-delete': ['ConfigMap', 'Secret'] });
    expect(await found()).toEqual([false, true]);

    // Another default namespace means nothing to manifests that name their own.
    await shop.deploy([t.inNamespace(version('1')[0], b.name)], to(a));
    expect(await found()).toEqual([false, false]);
  },
);

test.concurrent.each([
  ['namespace', async (home: string) => ({ namespace: (await t.freshNamespace()).name, 'inventory-namespace': home })],
  ['folder', async () => ({ manifests: 'other' })],
])('a run with another %s that prunes nothing does not let the next one prune', async (_, inputsFor) => {
  const shop = await app();
  await shop.deploy(version('1'));
  shop.workspace.write({ 'other/a.yaml': t.configMap('other') });
  const inputs = await inputsFor(shop.namespace);
  await shop.deploy(undefined, { ...inputs, prune: false });
  for (const either of [inputs, {}])
    expect((await shop.apply(undefined, either)).result.error?.message).toContain(
      'would delete objects that were deployed',
    );
  await shop.deploy(undefined, { ...inputs, 'allow-delete': 'ConfigMap' });
  expect((await historyOf(shop)).earlierOrigin).toBeUndefined();
});

test.concurrent('after a move that keeps an object in use, later deploys prune freely', async () => {
  const shop = await app();
  const web = t.deployment('web', { container: { envFrom: [{ configMapRef: { name: 'settings' } }] } });
  await shop.deploy([web, ...version('1')]);
  shop.workspace.write({ 'moved/a.yaml': [web, t.configMap('extra')] });
  await shop.deploy(undefined, { manifests: 'moved' });
  shop.workspace.write({ 'moved/a.yaml': [web] });
  expect(outcomes(await shop.deploy(undefined, { manifests: 'moved' }))['ConfigMap/extra']).toBe('delete done');
});

test.concurrent('another default namespace is no reason to refuse pruning outside the old one', async () => {
  const [shop, prod] = await Promise.all([app(), t.freshNamespace()]);
  const [kept, old] = ['kept', 'old'].map((name) => t.inNamespace(t.configMap(name), prod.name));
  await shop.deploy([kept, old]);
  const run = await shop.deploy([kept], { namespace: prod.name, 'inventory-namespace': shop.namespace });
  expect(outcomes(run)['ConfigMap/old']).toBe('delete done');
});

test.concurrent('a deploy from a laptop is recorded and announced, and lets no outdated run through', async () => {
  const shop = await app();
  await shop.deploy(version('1'), {}, asRun(10));
  shop.workspace.write({ 'deploy/app.yaml': version('hotfix') });
  expect(await fromLaptop(shop, 'apply', 'deploy')).toMatchObject({ code: 0 });
  expect((await historyOf(shop)).lastDeploy).toEqual({
    actor: 'operator',
    manifests: ['deploy'],
    namespace: shop.namespace,
    digest: expect.any(String),
  });

  const plan = succeeded(await shop.plan(version('2'), {}, asRun(11)));
  expect(plan.result.warnings).toEqual([
    expect.stringMatching(/overwrites the last deploy.*operator outside a workflow/),
  ]);
  expect(plan.summary).toContain('overwrites the last deploy');
  expect((await shop.apply(undefined, {}, asRun(9))).log).toContain('outdated');
  await shop.deploy(undefined, {}, asRun(12));
  expect((await shop.plan()).result.warnings).toEqual([]);
});

test.concurrent(
  "more manifests entries than an annotation holds, as from a shell's glob, do not fail the run",
  async () => {
    const shop = await app();
    const folder = Array(4).fill('x'.repeat(200)).join('/');
    const files = Array.from({ length: 350 }, (_, index) => `${folder}/${index}.yaml`);
    shop.workspace.write(
      Object.fromEntries(files.map((file, index) => [file, index < 2 ? t.configMap(`c${index}`) : ''])),
    );
    expect(await fromLaptop(shop, 'apply', ...files)).toMatchObject({ code: 0 });
    expect(await fromLaptop(shop, 'apply', ...files.slice(1))).toMatchObject({ code: 0 });
    expect(await shop.listed()).toEqual(['ConfigMap/c1']);
  },
);

test.concurrent.each([
  ['an existing namespace', false],
  ['a namespace that they must create', true],
])("ten runs that race in %s leave exactly the newest one's objects", async (_, creates) => {
  const { shop, proxy, through } = await watchedApp();
  const namespace = creates ? t.unique('new') : shop.namespace;
  const ids = [4, 9, 1, 7, 10, 3, 8, 2, 6, 5];
  const runs = ids.map((id) => {
    const workspace = t.workspace({
      'deploy/a.yaml': [...version(`${id}`), t.configMap(`own-${id}`, { key: `${id}` })],
    });
    return shop.apply(undefined, { ...through, namespace, 'create-namespace': creates }, { workspace, ...asRun(id) });
  });
  for (const { code, log } of await Promise.all(runs)) if (code !== 0) expect(log).toContain('is outdated');

  const left = await t.admin.list('v1', 'ConfigMap', { namespace });
  expect(
    left.map(({ metadata, data }) => [metadata.name, data.key]).filter(([name]) => name !== 'kube-root-ca.crt'),
  ).toEqual([
    ['own-10', '10'],
    ['settings', '10'],
    [INVENTORY, undefined],
  ]);
  const writers = proxy.requests.filter(isWrite).flatMap(({ body }) => /\bkey"?: ?['"](\d+)/.exec(body)?.[1] ?? []);
  expect(writers).toContain('10');
  expect(writers).toEqual(writers.toSorted((a, b) => Number(a) - Number(b)));
});
