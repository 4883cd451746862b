// What others do to an object between the plan of a run and its write.
import { createHash } from 'node:crypto';
import { describe, expect, test } from '@jest/globals';
import { watchedApp, writesTo } from '../faults/watched.js';
import * as t from '../support/index.js';
import { app, outcomes, reportOn, succeeded, type App } from './app.js';
import { diffLines } from './diff-lines.js';

const HOOK = t.annotated(t.job('migrate'), { 'kapply.dev/hook': 'pre-apply' });
const flags = (level: string) => t.configMap('flags', { level, mode: 'safe' });
const BY_HAND = { manager: 'kubectl-edit' };

/** Plans `next`, and applies it with `interfere` happening right before the first write to the object named `at`. */
async function interfering(
  [first, next]: [object[], object[]],
  { at, isGated = true, ...inputs }: { at: string; isGated?: boolean; rollback?: boolean },
  interfere: (shop: App) => Promise<unknown>,
) {
  const { shop, proxy, through } = await watchedApp({ 'inventory-policy': 'AdoptAll', ...inputs });
  await shop.deploy(first);
  const gate = isGated ? { 'expect-plan': succeeded(await shop.plan(next)).outputs['plan-id'] } : {};
  proxy.intercept = async (request) => {
    if (!writesTo(at)(request)) return;
    proxy.intercept = undefined;
    await interfere(shop);
  };
  return { shop, run: await shop.apply(next, { ...through, ...gate }) };
}

const INTERFERENCES: [string, string, object[], (shop: App) => Promise<unknown>][] = [
  [
    'an edit',
    'was edited in data.mode',
    [flags('1')],
    ({ admin }) => admin.patch(flags(''), { data: { mode: 'hot' } }, BY_HAND),
  ],
  [
    'a removal',
    'was edited in data.mode',
    [flags('1')],
    ({ admin }) => admin.patch(flags(''), { data: { mode: null } }, BY_HAND),
  ],
  ['a deletion', 'was deleted', [flags('1')], ({ admin }) => admin.delete(flags(''))],
  ['a creation', 'was created by someone else', [], ({ admin }) => admin.create(flags('theirs'))],
];

describe.each(INTERFERENCES)('%s', (_, what, first, interfere) => {
  const old = t.configMap('old');

  test.concurrent('during a hook stops an approved run before any other write', async () => {
    const next = [HOOK, flags('2'), t.configMap('other')];
    const { shop, run } = await interfering([[...first, old], next], { at: 'migrate' }, interfere);
    expect([run.code, reportOn(run, 'ConfigMap/flags').message]).toEqual([1, expect.stringContaining(what)]);
    expect(outcomes(run)).toMatchObject({ 'ConfigMap/other': 'create skipped', 'ConfigMap/old': 'delete skipped' });
    expect((await shop.admin.get(flags('')))?.data.level).not.toBe('2');
    await shop.deploy(undefined, { 'expect-plan': succeeded(await shop.plan()).outputs['plan-id'] });
  });

  test.concurrent('right before the write stops an approved run, and a rollback leaves it too', async () => {
    let theirs: unknown;
    const next = [flags('2'), t.deployment('web')];
    const { shop, run } = await interfering([[...first, old], next], { at: 'flags', rollback: true }, async (shop) => {
      await interfere(shop);
      theirs = await shop.admin.get(flags(''));
    });
    expect([run.code, reportOn(run, 'ConfigMap/flags').message]).toEqual([1, expect.stringContaining(what)]);
    expect([await shop.admin.get(flags('')), await shop.admin.get(t.deployment('web'))]).toEqual([theirs, undefined]);
  });

  test.concurrent('is overwritten and shown without expect-plan', async () => {
    const { shop, run } = await interfering(
      [
        [...first, old],
        [HOOK, flags('2')],
      ],
      { at: 'migrate', isGated: false },
      interfere,
    );
    expect(succeeded(run).result.warnings).toEqual([expect.stringContaining(`flags ${what} after the plan`)]);
    expect((await shop.admin.get(flags(''))).data).toEqual({ level: '2', mode: 'safe' });
    expect(diffLines(run, 'ConfigMap/flags').join()).toMatch(/data.mode|add data |data.level theirs/);
  });
});

describe('an object that the plan leaves alone', () => {
  const unchanged = [flags('1'), t.deployment('api', { replicas: 1 })];
  const sets: [object[], object[]] = [unchanged, [HOOK, ...unchanged, t.configMap('other')]];
  const byTool = ({ admin }: App) => admin.patch(flags(''), { data: { mode: 'hot' } }, { manager: 'k9s' });

  test.concurrent.each([
    ['was edited in data.mode', byTool],
    ['was deleted', ({ admin }: App) => admin.delete(flags(''))],
  ])('stops an approved run before any other write, if it %s during a hook', async (what, interfere) => {
    const { shop, run } = await interfering(sets, { at: 'migrate' }, interfere);
    expect([run.code, reportOn(run, 'ConfigMap/flags').message]).toEqual([1, expect.stringContaining(what)]);
    expect(outcomes(run)).toMatchObject({ 'ConfigMap/other': 'create skipped' });
    await shop.deploy(undefined, { 'expect-plan': succeeded(await shop.plan()).outputs['plan-id'] });
  });

  test.concurrent('may be scaled by a hook, and gain fields', async () => {
    const { run } = await interfering(sets, { at: 'migrate' }, async ({ admin }) => {
      await admin.scale(t.deployment('api'), 2, BY_HAND);
      await admin.patch(flags(''), { data: { note: 'mine' } }, BY_HAND);
    });
    expect(outcomes(succeeded(run))).toMatchObject({ 'ConfigMap/other': 'create ready' });
  });
});

test.concurrent('an edit stops a change whose values the plan could not know', async () => {
  const { shop, proxy, through } = await watchedApp({ vars: 'unused: x' });
  await shop.deploy([flags('1')]);
  const next = [HOOK, t.service('web'), flags('${object("Service/web").spec.clusterIP}')];
  const gate = { 'expect-plan': succeeded(await shop.plan(next)).outputs['plan-id'] };
  proxy.intercept = async (request) => {
    if (writesTo('migrate')(request)) await shop.admin.patch(flags(''), { data: { mode: 'hot' } }, BY_HAND);
  };
  const run = await shop.apply(undefined, { ...through, ...gate });
  expect(reportOn(run, 'ConfigMap/flags').message).toContain('was edited in data.mode during');
});

test.concurrent.each(['migrate', 'api'])(
  "status, an autoscaler and others' own fields, before the write to %s, stop nothing",
  async (at) => {
    const autoscaler = t.object('autoscaling/v2', 'HorizontalPodAutoscaler', 'scaler', {
      spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'api' }, maxReplicas: 9 },
    });
    const api = (image: string) => t.deployment('api', { image, replicas: 1 });
    const sets: [object[], object[]] = [
      [api('app:1'), autoscaler],
      [HOOK, api('app:2'), autoscaler],
    ];
    const { shop, run } = await interfering(sets, { at }, async ({ admin }) => {
      await admin.scale(api(''), 2, { manager: 'kube-controller-manager' });
      await admin.patch(api(''), { metadata: { annotations: { seen: 'yes' } } }, { manager: 'operator' });
      await admin.patch(api(''), { metadata: { labels: { note: 'mine' } } }, BY_HAND);
    });
    expect(succeeded(run).result.warnings).toEqual([]);
    expect((await shop.admin.get(api(''))).spec.replicas).toBe(2);
  },
);

test.concurrent('a write whose answer is lost is not taken for the work of someone else', async () => {
  const { shop, proxy, through } = await watchedApp();
  for (const level of ['1', '2']) {
    const gate = { 'expect-plan': succeeded(await shop.plan([flags(level)])).outputs['plan-id'] };
    proxy.spoil(writesTo('flags'), 'lose-reply');
    expect((await shop.deploy(undefined, { ...through, ...gate })).outputs.changed).toBe('true');
  }
});

describe('an annotation with "checksum" in its key', () => {
  const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');
  const checked = (value: string) => t.annotated(t.configMap('flags'), { 'example.com/checksum': value });

  test.concurrent.each([
    ['a setting', 'warn', 'off'],
    ['a hash, where the deploy has no secret', sha256('one'), sha256('two')],
  ])('is covered by the gate if it is %s', async (_, planned, applied) => {
    const shop = await app();
    await shop.deploy([checked(sha256('old'))]);
    const plan = succeeded(await shop.plan([checked(planned)]));
    expect(plan.log + JSON.stringify(plan.result)).not.toContain(sha256('old'));
    for (const gate of [plan.outputs['plan-id'], plan.outputs['result-file']]) {
      const run = await shop.apply([checked(applied)], { 'expect-plan': gate });
      expect(run.result.error?.message).toContain('not the plan that was approved');
    }
    await shop.deploy([checked(planned)], { 'expect-plan': plan.outputs['plan-id'] });
  });

  const login = (password: string) => t.secret('login', { password });
  const web = (annotations: object) => {
    const workload = t.deployment('web', { replicas: 0, container: { envFrom: [{ secretRef: { name: 'login' } }] } });
    workload.spec.template.metadata.annotations = annotations;
    return workload;
  };

  test.concurrent.each<[string, (hash: string) => object]>([
    ['on an object that has nothing to do with it', checked],
    ['of a commit', (hash) => web({ 'example.com/commit-hash': hash.slice(0, 40) })],
    ['of an image', (hash) => web({ 'image-digest': `sha256:${hash}` })],
    ['within the name of an image', (hash) => web({ 'checksum/app': `app@sha256:${hash}` })],
  ])('is covered by the gate beside a Secret, if it is a hash %s', async (_, withHash) => {
    const shop = await app();
    const { outputs } = succeeded(await shop.plan([login('correct-horse'), withHash(sha256('one'))]));
    for (const gate of [outputs['plan-id'], outputs['result-file']]) {
      const run = await shop.apply([login('correct-horse'), withHash(sha256('two'))], { 'expect-plan': gate });
      expect(run.result.error?.message).toContain('not the plan that was approved');
    }
    await shop.deploy([login('battery-staple'), withHash(sha256('one'))], { 'expect-plan': outputs['plan-id'] });
  });

  test.concurrent('leaves no trace in the plan beside a commit, nor if a chart hashes all its values', async () => {
    const shop = await app({ manifests: ['deploy', 'chart'] });
    const objectsFor = async (password: string) => {
      shop.workspace.write({
        'chart/Chart.yaml': { apiVersion: 'v2', name: 'shop', version: '1.0.0' },
        'chart/values.yaml': { password },
        'chart/templates/flags.yaml': t.toYaml(checked('SUM')).replace('SUM', '{{ toJson .Values | sha256sum }}'),
      });
      const annotations = { 'commit-hash': sha256('one'), 'checksum/image-pull': sha256(`login: ${password}`) };
      return succeeded(await shop.plan([login(password), web(annotations)])).result.objects;
    };
    expect(await objectsFor('correct-horse')).toEqual(await objectsFor('battery-staple'));
  });

  test.concurrent('leaves no trace in the plan if it may be the hash of a secret', async () => {
    const shop = await app();
    const objectsFor = async (password: string) =>
      succeeded(await shop.plan([t.secret('login', { password }), checked(sha256(`${password}\n`))])).result.objects;
    expect(await objectsFor('correct-horse')).toEqual(await objectsFor('battery-staple'));
  });
});
