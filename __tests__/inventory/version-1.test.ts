import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { loadAll } from 'js-yaml';
import { app, outcomes, succeeded } from '../e2e/app.js';
import { asRun } from '../faults/watched.js';
import * as t from '../support/index.js';

const fixture = (name: string) => readFileSync(new URL(`fixtures/version-1-${name}.yaml`, import.meta.url), 'utf8');

test('what format 1 stored is opened: its record, its completed Job, its entries and its parts', async () => {
  // The stored digests cover the namespace, so it cannot be a fresh one.
  const namespace = 'version-1';
  const stored = loadAll(fixture('stored')) as object[];
  for (const one of [t.namespace(namespace), ...stored]) await t.admin.apply(one, { manager: 'kapply' });
  const shop = await app({ namespace });

  expect((await shop.apply(fixture('manifests'), {}, asRun(499))).log).toContain('newer run 500 of example/shop');
  expect(succeeded(await shop.reconcile()).outputs).toMatchObject({ changed: 'false', unchanged: '4' });
  expect(outcomes(succeeded(await shop.destroy()))).toEqual({
    'ConfigMap/settings': 'delete done',
    'Secret/login': 'delete done',
    'Role/log_reader': 'delete done',
  });
  expect(outcomes(succeeded(await shop.destroy({ inventory: 'large' })))).toEqual({
    'ConfigMap/in-part': 'delete done',
  });
  for (const one of stored) expect(await t.admin.get(one)).toBeUndefined();
});

test('a stored revision is opened: its delete hook runs, and its secret stays hidden', async () => {
  const namespace = 'revision-1';
  const stored = loadAll(fixture('revision')) as object[];
  for (const one of [t.namespace(namespace), ...stored]) await t.admin.apply(one, { manager: 'kapply' });
  const run = succeeded(await (await app({ namespace })).destroy());
  expect(outcomes(run)).toEqual({ 'ConfigMap/settings': 'delete done', 'Job/drop': 'create done' });
  expect(run.log).not.toContain('correct-horse');
  for (const one of stored) expect(await t.admin.get(one)).toBeUndefined();
});
