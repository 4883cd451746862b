import { expect, test } from '@jest/globals';
import { resolve } from 'node:path';
import { succeeded } from '../e2e/app.js';
import * as t from '../support/index.js';

const CORPUS = resolve(process.env.KAPPLY_CORPUS ?? '');
const IMAGE = 'ghcr.io/stefanprodan/podinfo:9.9.9';

test.concurrent.each([
  ['kustomization', { manifests: 'podinfo-kustomize' }],
  ['chart', { manifests: 'podinfo-helm' }],
  ['chart with its production values', { manifests: 'podinfo-helm', 'helm-values': 'podinfo-helm/values-prod.yaml' }],
])('podinfo installs from its %s, is then unchanged, and previews an image as one field', async (_, source) => {
  const { name: namespace, admin, kubeconfig } = await t.freshNamespace();
  const run = async (more: t.Inputs) =>
    succeeded(
      await t.runAction({ ...source, inventory: 'podinfo', namespace, kubeconfig, ...more }, { workspace: CORPUS }),
    );

  const first = await run({ command: 'apply' });
  expect(first.result.objects).toContainEqual(
    expect.objectContaining({ kind: 'Deployment', name: 'podinfo', status: 'ready' }),
  );
  const tests = first.result.objects.filter(({ kind }) => kind === 'Pod');
  expect(tests.length > 0).toBe(source.manifests === 'podinfo-helm');
  expect(tests.filter(({ status }) => status !== 'skipped')).toEqual([]);

  expect((await run({ command: 'apply' })).outputs.changed).toBe('false');
  const preview = await run({ command: 'plan', images: IMAGE });
  expect(preview.result.objects.flatMap(({ diff }) => diff)).toMatchObject([
    { path: expect.stringMatching(/^spec\.template\.spec\.containers\[.*\]\.image$/), after: IMAGE },
  ]);
  const pods = await admin.list('v1', 'Pod');
  expect(pods.filter(({ metadata }) => !metadata.ownerReferences)).toEqual([]);
});
