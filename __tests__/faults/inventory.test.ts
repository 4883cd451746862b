import { expect, test } from '@jest/globals';
import { app, INVENTORY, outcomes, succeeded } from '../e2e/app.js';
import * as t from '../support/index.js';
import { isWrite, LOCK, watchedApp } from './watched.js';

const role = (name: string) => t.object('rbac.authorization.k8s.io/v1', 'Role', name, { rules: [] });

test.concurrent('objects whose identity no key of cli-utils can hold are tracked and pruned', async () => {
  const shop = await app();
  const odd = [role('a_b'), role('a__b'), role('a:b'), role('Ünï cödé, too'), t.configMap('x'.repeat(253))];
  await shop.deploy(odd);
  expect(Object.keys((await shop.admin.get(t.configMap(INVENTORY))).data)).toEqual([
    `${shop.namespace}_a__b_rbac.authorization.k8s.io_Role`,
  ]);
  expect((await shop.deploy()).outputs).toMatchObject({ unchanged: '5', changed: 'false' });

  const run = await shop.deploy([role('a__b')]);
  expect([run.outputs.deleted, outcomes(run)['Role/a__b']]).toEqual(['4', 'none ready']);
  const roles = await shop.admin.list('rbac.authorization.k8s.io/v1', 'Role');
  expect(roles.map(({ metadata }) => metadata.name)).toEqual(['a__b']);
});

test.concurrent('an inventory with the longest name that a ConfigMap can have gets a lock and a label', async () => {
  const shop = await app({ inventory: `${'a'.repeat(224)}.${'b'.repeat(28)}` });
  await shop.deploy([t.configMap('one')]);
  expect(succeeded(await shop.destroy()).outputs.deleted).toBe('1');
});

const annotated = (annotations: object) => ({ metadata: { annotations } });

test.concurrent.each([
  [{ data: { nonsense: '' } }, 'is damaged: the key "nonsense" has too few fields', 'apply'],
  [
    annotated({ 'kapply.dev/history': '{"lastRun":' }),
    'is damaged: the annotation kapply.dev/history is not',
    'destroy',
  ],
  [annotated({ 'kapply.dev/rest': '{"objects":"a"}' }), 'is damaged: the annotation kapply.dev/rest lacks', 'apply'],
  [annotated({ 'kapply.dev/parts': 'gone' }), 'is damaged: its part gone is missing', 'destroy'],
  [annotated({ 'kapply.dev/format': '2' }), 'Upgrade kapply', 'apply'],
  [{ metadata: { annotations: null, labels: null } }, 'is not an inventory', 'destroy'],
])('an inventory changed by %j stops the run, and nothing is deleted', async (damage, words, command) => {
  const { shop, proxy, through } = await watchedApp();
  await shop.deploy([t.configMap('old')]);
  await shop.admin.patch(t.configMap(INVENTORY), damage);
  const { code, result } = await shop.apply([t.configMap('new')], { command, ...through });
  expect([code, result.error?.message]).toEqual([1, expect.stringContaining(words)]);
  expect([proxy.requests.filter(isWrite), await shop.admin.get(LOCK)]).toEqual([[], undefined]);
});
