import { expect, test } from '@jest/globals';
import { app, outcomes, OWNER, succeeded } from '../e2e/app.js';
import { ADOPT, helmApp } from '../e2e/helm-release.js';
import * as t from '../support/index.js';
import { isWrite, LOCK, watchedApp } from './watched.js';

const BESIDE = 'shop.kapply-inventory';
const NAMED = t.configMap('shop', { 'app.ini': 'debug' });
const FLAGS = t.configMap('flags');

test.concurrent("a ConfigMap may have the inventory's name, and every command finds the inventory", async () => {
  const shop = await app();
  const first = await shop.deploy([NAMED, FLAGS]);
  expect(first.log).not.toContain(BESIDE);
  expect(await shop.listed(BESIDE)).toEqual(['ConfigMap/flags', 'ConfigMap/shop']);
  const { data, metadata } = await shop.admin.get(NAMED);
  expect([data, metadata.annotations[OWNER]]).toEqual([NAMED.data, `${shop.namespace}_shop`]);
  expect((await shop.deploy()).outputs.changed).toBe('false');
  expect(succeeded(await shop.status(undefined, { manifests: '' })).result.objects).toHaveLength(2);
  await shop.admin.delete(NAMED);
  expect(succeeded(await shop.reconcile(undefined, { period: '0' })).outputs.created).toBe('1');

  expect((await shop.deploy([FLAGS])).outputs.deleted).toBe('1');
  expect([await shop.listed(), await shop.listed(BESIDE)]).toEqual([undefined, ['ConfigMap/flags']]);
  expect(succeeded(await shop.destroy()).outputs.deleted).toBe('1');
  expect(await shop.listed(BESIDE)).toBeUndefined();
});

test.concurrent.each([
  ['still has it', {}, ['flags', 'shop', BESIDE]],
  ['has dropped it', { named: null }, ['flags', BESIDE]],
])("Helm's release may have a ConfigMap of that name, when the chart %s", async (_, change, expected) => {
  const shop = await helmApp({ named: NAMED, flags: FLAGS });
  await shop.helmUpgrade();
  expect(succeeded(await shop.destroy()).outputs.deleted).toBe('0');
  shop.edit(change);
  await shop.deploy(undefined, ADOPT);
  expect(await shop.configMaps()).toEqual(expected);
  succeeded(await shop.destroy());
  expect(await shop.configMaps()).toEqual([]);
});

test.concurrent('a ConfigMap of that name that is neither declared nor of the release stops the run', async () => {
  const shop = await helmApp({ flags: FLAGS });
  await shop.admin.create(t.annotated(NAMED, { 'meta.helm.sh/release-name': 'another' }));
  expect((await shop.apply(undefined, ADOPT)).result.error?.message).toContain('exists and is not an inventory');
  expect(await shop.configMaps()).toEqual(['shop']);
});

test.concurrent('an inventory moves when the manifests gain that ConfigMap, and not for a plan', async () => {
  const shop = await app({ finalizer: 'true' });
  await shop.deploy([FLAGS, t.configMap('old')]);
  await shop.admin.patch(NAMED, { metadata: { annotations: { note: 'theirs' } } });
  const invalid = await shop.apply([FLAGS, t.configMap('shop', { 'not a key': '' })]);
  expect(outcomes(invalid)['ConfigMap/shop']).toBe('create invalid');
  const plan = succeeded(await shop.plan([FLAGS, NAMED]));
  expect([outcomes(plan)['ConfigMap/shop'], await shop.listed(BESIDE)]).toEqual(['create planned', undefined]);

  const run = await shop.deploy(undefined, { 'expect-plan': plan.outputs['plan-id'] });
  expect(run.outputs).toMatchObject({ created: '1', deleted: '1', unchanged: '1' });
  expect((await shop.admin.get(NAMED)).data).toEqual(NAMED.data);
  const { metadata } = await shop.admin.get(t.configMap(BESIDE));
  expect(metadata).toMatchObject({ annotations: { note: 'theirs' }, finalizers: ['kapply.dev/destroy'] });
  succeeded(await shop.destroy());
  expect([await shop.listed(), await shop.listed(BESIDE)]).toEqual([undefined, undefined]);
});

test.concurrent('a chart that looks up the ConfigMap of that name does not find the inventory', async () => {
  const shop = await helmApp({ flags: FLAGS });
  await shop.deploy();
  const found = (name: string) => `{{ lookup \`v1\` \`ConfigMap\` .Release.Namespace \`${name}\``;
  const names = `${found('')} | dig \`items\` list | toJson | contains \`inventory-id\` }}`;
  shop.edit({ named: t.configMap('shop', { isNew: `${found('shop')} | empty }}`, seesInventory: names }) });
  await shop.deploy();
  expect((await shop.admin.get(NAMED)).data).toEqual({ isNew: 'true', seesInventory: 'false' });
});

// The move copies, removes the finalizer and deletes. Then the inventory is saved.
const WRITES = [0, 1, 2, 3];

async function interruptedMove(write: number, how: 'kill' | 'lose-reply') {
  const { shop, proxy, through } = await watchedApp({ finalizer: 'true' });
  await shop.deploy([FLAGS, t.configMap('old')]);
  const run = shop.start([FLAGS, NAMED], through);
  const fault = how === 'kill' ? { beforeReply: () => (run.signal('SIGKILL'), run.finished) } : how;
  let writes = 0;
  proxy.intercept = (request) => (isWrite(request) && writes++ === write ? fault : undefined);
  expect((await run.finished).code === 0).toBe(how === 'lose-reply');
  await shop.admin.delete(LOCK);
  return shop;
}

test.concurrent.each(WRITES.flatMap((write) => [[write, 'kill'] as const, [write, 'lose-reply'] as const]))(
  'a move converges, whatever becomes of its write %i: %s',
  async (write, how) => {
    const shop = await interruptedMove(write, how);
    if (how === 'kill') await shop.deploy();
    expect(await shop.listed(BESIDE)).toEqual(['ConfigMap/flags', 'ConfigMap/shop']);
    expect([(await shop.admin.get(NAMED)).data, await shop.listed('old')]).toEqual([NAMED.data, undefined]);
  },
);

test.concurrent('a destroy after a killed move leaves neither ConfigMap', async () => {
  const shop = await interruptedMove(0, 'kill');
  expect(succeeded(await shop.destroy()).outputs.deleted).toBe('2');
  expect([await shop.listed(), await shop.listed(BESIDE)]).toEqual([undefined, undefined]);
});

test.concurrent('a role that names the ConfigMaps that it may read need not name the second place', async () => {
  const shop = await app();
  await shop.deploy([FLAGS]);
  const rule = { resources: ['configmaps'], verbs: ['get'], resourceNames: ['shop', 'flags'] };
  const { kubeconfig } = await t.userWith(shop.namespace, [rule]);
  expect((await shop.status(undefined, { kubeconfig })).code).toBe(0);
});
