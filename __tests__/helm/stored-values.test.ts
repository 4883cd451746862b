// The fixture is a document as a deploy stored it. It must never be changed: users have such documents.
import { expect, test } from '@jest/globals';
import { readFileSync } from 'node:fs';
import { load } from '../manifests/support.js';

const { template, document, data } = JSON.parse(readFileSync('__tests__/helm/fixtures/generated-1.json', 'utf8'));

const render = (host: string) =>
  load(
    {
      'Chart.yaml': { apiVersion: 'v2', name: 'app', version: '1.0.0' },
      'values.yaml': { host },
      'templates/login.yaml': template,
    },
    { context: { generated: document, hasSeenRelease: true, isApplied: true, isUpgrade: true } },
  );

test('a stored document gives every value again, with no live object, and needs no rewriting', async () => {
  const { objects, release } = await render('one');
  expect([objects[0].data, release?.isGeneratedStored]).toEqual([data, true]);
});

test('a change is delivered beside the stored values', async () => {
  expect((await render('two')).objects[0].data).toEqual({ ...data, url: data.url.replace('@one', '@two') });
});
