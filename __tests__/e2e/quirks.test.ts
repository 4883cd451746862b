// Kubernetes' own controllers, other servers and old objects do not all behave as server-side apply expects.
import { describe, expect, test } from '@jest/globals';
import type { Json } from '../../testbed/client.js';
import { watchedApp, writesTo } from '../faults/watched.js';
import * as t from '../support/index.js';
import type { Fault } from '../support/proxy.js';
import { app, outcomes, reportOn, succeeded, type App } from './app.js';
import { diffLines } from './diff-lines.js';
import { recordedApply } from './recorded.js';

async function expectNoChange(shop: App) {
  expect(await recordedApply(shop)).toMatchObject({ code: 0, writes: [], outputs: { changed: 'false' } });
}

describe('a token Secret', () => {
  const account = (name: string) => t.object('v1', 'ServiceAccount', name, { secrets: [{ name: `${name}-token` }] });
  const token = (name: string) =>
    t.object('v1', 'Secret', `${name}-token`, {
      type: 'kubernetes.io/service-account-token',
      metadata: { annotations: { 'kubernetes.io/service-account.name': name } },
    });
  const isFilled = ({ admin }: App, name: string) =>
    t.eventually(async () => (await admin.get(token(name)))?.data?.token);

  test.concurrent('waits for its ServiceAccount, keeps that from being pruned, and goes before it', async () => {
    const shop = await app();
    const names = Array.from({ length: 40 }, (_, index) => `robot-${index}`);
    const { writes } = await recordedApply(shop, [...names.map(token), ...names.map(account)]);
    for (const name of names) {
      expect(writes.indexOf(`apply secrets/${name}-token`)).toBeGreaterThan(
        writes.indexOf(`apply serviceaccounts/${name}`),
      );
      await isFilled(shop, name);
    }
    const pruning = await recordedApply(shop, [token('robot-0')]);
    expect(reportOn(succeeded(pruning), 'ServiceAccount/robot-0')).toMatchObject({ action: 'keep' });
    const deleted = new Set(pruning.writes.filter((write) => /robot-1(-|$)/.test(write)));
    expect([...deleted]).toEqual(['delete secrets/robot-1-token', 'delete serviceaccounts/robot-1']);
    await isFilled(shop, 'robot-0');
  });

  test.concurrent('that a hook mounts brings its ServiceAccount along', async () => {
    const shop = await app();
    const podSpec = { volumes: [{ name: 'token', secret: { secretName: 'robot-token' } }] };
    const hook = t.annotated(t.job('migrate', { podSpec }), { 'kapply.dev/hook': 'pre-apply' });
    expect((await recordedApply(shop, [hook, token('robot'), account('robot')])).writes).toEqual([
      'apply serviceaccounts/robot',
      'apply secrets/robot-token',
      'apply jobs/migrate',
    ]);
  });

  test.concurrent('waits a moment for a ServiceAccount that is not declared, and fails without it', async () => {
    const { shop, proxy, through } = await watchedApp();
    proxy.spoil(({ path }) => path.endsWith('/serviceaccounts/late'), {
      beforeReply: () => shop.admin.create(account('late')),
    });
    const run = await shop.apply([token('late'), token('never')], through);
    expect(outcomes(run)).toEqual({ 'Secret/late-token': 'create ready', 'Secret/never-token': 'create failed' });
    expect(reportOn(run, 'Secret/never-token').message).toMatch(/ServiceAccount\/\S+\/never does not exist/);
    await isFilled(shop, 'late');
  });
});

describe.each<[string, (body: string, isDryRun: boolean) => Fault | undefined]>([
  [
    'refuses a resourceVersion on a create',
    (body, isDryRun) => {
      const message = "error with field Metadata.ResourceVersion = '1' (field must not be set for a Create request)";
      return body.includes('resourceVersion') && !isDryRun ? { status: 500, message } : undefined;
    },
  ],
  ['answers 404 to an apply that would create', () => ({ status: 404, details: { name: 'default.fence' } })],
])("an API that, like Calico's, %s", (_, refuse) => {
  const fence = (data: Record<string, string>) => t.configMap('fence', data);
  async function calico(beforeCreate?: (shop: App) => Promise<unknown>) {
    const watched = await watchedApp({ 'force-conflicts': false });
    watched.proxy.intercept = async ({ method, path, body, dryRun, write }) => {
      if (method === 'POST' && write && body.includes('"name":"fence"')) await beforeCreate?.(watched.shop);
      const isApply = method === 'PATCH' && path.includes('/fence?');
      return isApply && !(await watched.shop.admin.get(fence({}))) ? refuse(body, dryRun) : undefined;
    };
    return watched;
  }

  test.concurrent('gets the object, whose fields can then be changed and removed', async () => {
    const { shop, through } = await calico();
    const plan = succeeded(await shop.plan([fence({ a: '1', b: '1' })], through));
    const run = await shop.deploy(undefined, { ...through, 'expect-plan': plan.outputs['plan-id'] });
    expect(outcomes(run)).toEqual({ 'ConfigMap/fence': 'create ready' });
    await expectNoChange(shop);
    await shop.deploy([fence({ a: '2' })], through);
    expect((await shop.admin.get(fence({}))).data).toEqual({ a: '2' });
  });

  test.concurrent('keeps an object that has appeared', async () => {
    const theirs = t.annotated(fence({ a: 'theirs' }), { 'config.k8s.io/owning-inventory': 'another' });
    const { shop, through } = await calico(({ admin }) => admin.create(theirs));
    const run = await shop.apply([fence({ a: '1' })], through);
    expect(reportOn(run, 'ConfigMap/fence').message).toContain('belongs to another inventory');
    expect((await shop.admin.get(theirs)).data).toEqual({ a: 'theirs' });
  });
});

test.concurrent('the terms that AKS adds to a selector are no change, no drift and no conflict', async () => {
  const shop = await app({ 'force-conflicts': false });
  const name = t.unique('guard');
  const term = (key: string, ...values: string[]) => ({ key, operator: 'NotIn', values });
  const AKS = [term('kubernetes.azure.com/managedby', 'aks'), term('control-plane', 'true')];
  const guard = (namespaceSelector?: object, timeoutSeconds = 5) =>
    t.object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', name, {
      webhooks: [
        {
          ...{ name: 'guard.example.com', admissionReviewVersions: ['v1'], sideEffects: 'None', timeoutSeconds },
          clientConfig: { url: 'https://127.0.0.1:1' },
          rules: [{ apiGroups: [`${name}.example.com`], apiVersions: ['*'], operations: ['CREATE'], resources: ['*'] }],
          namespaceSelector,
        },
      ],
    });
  const terms = async () => (await t.admin.get(guard())).webhooks[0].namespaceSelector.matchExpressions ?? [];
  const setTerms = (value: Json, manager: string) =>
    t.admin.patch(guard(), [{ op: 'add', path: '/webhooks/0/namespaceSelector/matchExpressions', value }], { manager });
  const enforce = async () => setTerms([...(await terms()), ...AKS], 'admissionsenforcer');
  const [one, two] = [term('team', 'a'), term('tier', 'b')];
  const subject = `ValidatingWebhookConfiguration/${name}`;

  await shop.deploy([guard({ matchExpressions: [one, two] })]);
  await enforce();
  await expectNoChange(shop);
  const other = await shop.deploy([guard({ matchExpressions: [one, two] }, 6)]);
  expect(diffLines(other, subject)).toEqual([expect.stringContaining('timeoutSeconds')]);
  expect(await terms()).toEqual([one, two, ...AKS]);

  expect(reportOn(await shop.deploy([guard({ matchExpressions: [one] })]), subject).drifted).toBeUndefined();
  expect(await terms()).toEqual([one]);

  await setTerms([one, two], 'kubectl-edit');
  await enforce();
  expect(reportOn(await shop.status(), subject).drifted).toBe(true);
  await shop.deploy();
  await enforce();

  await shop.deploy([guard()]);
  expect(await terms()).toEqual([]);
  await enforce();
  await expectNoChange(shop);
  await t.admin.delete(guard());
});

describe('managed fields in a version that the CRD has dropped', () => {
  const versionsOf = (gadget: Json) => [
    ...new Set(gadget.metadata.managedFields.map(({ apiVersion }: Json) => apiVersion)),
  ];

  async function gadgets({ ourVersion = 'v1', isDeclared = false } = {}) {
    const shop = await app();
    const old = t.crd('Gadget', { versions: ['v1', 'v1beta1', 'v1alpha1'] });
    const { group } = old.spec;
    const gadget = (spec: Json, version = 'v1') =>
      t.annotated(t.object(`${group}/${version}`, 'Gadget', 'one', { spec }), { 'kapply.dev/wait': 'false' });
    if (!isDeclared) await t.installCrd(old);
    await shop.deploy([...(isDeclared ? [old] : []), gadget({ size: 1, extra: true }, ourVersion)]);
    for (const version of ['v1beta1', 'v1alpha1'])
      await shop.admin.patch(gadget({}, version), { spec: { [version]: true } }, { manager: 'operator' });
    const dropped = () =>
      t.eventually(() =>
        shop.admin.apply(gadget({}), { dryRun: true }).then(
          () => false,
          ({ message }) => /invalid group/.test(message),
        ),
      );
    const expectUpdated = async () => {
      const live = await shop.admin.get(gadget({}));
      expect([live.spec, versionsOf(live)]).toEqual([{ size: 2, v1beta1: true, v1alpha1: true }, [`${group}/v1`]]);
      await expectNoChange(shop);
    };
    return { shop, gadget, crd: t.crd('Gadget', { group }), dropped, expectUpdated };
  }

  test.concurrent.each(['v1', 'v1beta1'])(
    "are removed by the deploy and not the plan, with kapply's in %s",
    async (ourVersion) => {
      const { shop, gadget, crd, dropped, expectUpdated } = await gadgets({ ourVersion });
      await t.installCrd(crd);
      await dropped();
      const before = await shop.admin.get(gadget({}));
      const plan = succeeded(await shop.plan([gadget({ size: 2 })]));
      expect(diffLines(plan, 'Gadget/one')).toEqual(['remove spec.extra true', 'change spec.size 1 2']);
      expect(await shop.admin.get(gadget({}))).toEqual(before);
      await shop.deploy(undefined, { 'expect-plan': plan.outputs['plan-id'] });
      await expectUpdated();
    },
  );

  test.concurrent('are removed when this very deploy drops it', async () => {
    const { shop, gadget, crd, dropped, expectUpdated } = await gadgets({ ourVersion: 'v1beta1', isDeclared: true });
    const { proxy, through } = await watchedApp();
    proxy.intercept = async (request) => {
      if (!writesTo('one')(request)) return;
      proxy.intercept = undefined;
      await dropped();
    };
    const plan = succeeded(await shop.plan([crd, gadget({ size: 2 })]));
    await shop.deploy(undefined, { ...through, 'expect-plan': plan.outputs['plan-id'] });
    await expectUpdated();
  });
});

test.concurrent.each([
  ['the dry run of a new object', 'PATCH', 'new'],
  ['the dry run of an update', 'PATCH', 'flags'],
  ['the read of a declared object', 'GET', 'flags'],
  ['the read of a prune candidate', 'GET', 'old'],
])('an error of the server in %s names the object', async (_, failing, name) => {
  const { shop, proxy, through } = await watchedApp();
  await shop.deploy([t.configMap('flags'), t.configMap('old')]);
  proxy.intercept = ({ method, path }) =>
    method === failing && path.split('?')[0].endsWith(`/${name}`) ? { status: 500 } : undefined;
  const run = await shop.plan([t.configMap('flags', { other: 'value' }), t.configMap('new')], through);
  expect(run.result.error?.message).toContain(`ConfigMap/${shop.namespace}/${name}: injected 500`);
});

describe('an env name that a container has twice', () => {
  const env = (...pairs: string[]) => pairs.map((pair) => ({ name: pair.split('=')[0], value: pair.split('=')[1] }));
  const web = (...pairs: string[]) => t.deployment('web', { replicas: 0, container: { env: env(...pairs) } });
  const envIn = async ({ admin }: App) => (await admin.get(web())).spec.template.spec.containers[0].env;

  test.concurrent(
    'takes the last value with a warning, in a chart too, and a secret beside it stays hidden',
    async () => {
      const shop = await app({ manifests: 'chart', 'secret-vars': 'pin: "123"' });
      shop.workspace.write({
        'chart/Chart.yaml': { apiVersion: 'v2', name: 'shop', version: '1.0.0' },
        'chart/templates/web.yaml': web('LEVEL=info', 'LEVEL=debug', 'PIN=x${var.pin}'),
      });
      const run = await shop.deploy();
      expect(run.result.warnings).toEqual([expect.stringMatching(/Deployment\/web: \S+env has LEVEL more than once/)]);
      expect(JSON.stringify(run.result.objects)).toContain('{"name":"PIN","value":"***"}');
      expect(await envIn(shop)).toEqual(env('LEVEL=debug', 'PIN=x123'));
      await expectNoChange(shop);
    },
  );

  test.concurrent('is taken over from client-side apply', async () => {
    const shop = await app({ 'inventory-policy': 'AdoptAll' });
    const twice = web('LEVEL=info', 'OTHER=1', 'LEVEL=debug');
    await t.kubectl(['apply', '-n', shop.namespace, '-f', '-'], { input: t.toYaml([twice]) });
    const plan = succeeded(await shop.plan([twice]));
    expect(reportOn(plan, 'Deployment/web').diff.filter(({ mutated }) => mutated)).toEqual([]);
    await shop.deploy(undefined, { 'expect-plan': plan.outputs['plan-id'] });
    expect(await envIn(shop)).toEqual(env('OTHER=1', 'LEVEL=debug'));
    await expectNoChange(shop);
  });
});
