import { expect, test } from '@jest/globals';
import * as t from '../support/index.js';
import { app, outcomes, succeeded } from './app.js';

const base64 = (text: string) => Buffer.from(text).toString('base64');

const CHART = {
  'chart/Chart.yaml': { apiVersion: 'v2', name: 'shop', version: '1.0.0' },
  'chart/templates/all.yaml': [
    t.configMap('{{ .Release.Name }}-settings', {
      level: '{{ .Values.level }}',
      url: 'db://app:{{ urlquery .Values.db.password }}@db',
      header: 'Basic {{ print `app:` .Values.db.password | b64enc }}',
    }),
  ],
};

test.concurrent.each([
  [
    'a secret var',
    (password: string) => ({
      'helm-values': 'level: info\ndb: {password: "${var.pw}"}',
      'secret-vars': `pw: ${password}`,
    }),
  ],
  ['a password in helm-set', (password: string) => ({ 'helm-set': `level=info\ndb.password=${password}` })],
])('%s reaches the cluster, but no report, plan ID or inventory', async (_name, inputsWith) => {
  const shop = await app({ manifests: 'chart', 'release-name': 'web' });
  shop.workspace.write(CHART);
  const passwords = ['first s3cret!', 'second s3cret!'];
  const plans = await Promise.all(passwords.map(async (one) => succeeded(await shop.plan(undefined, inputsWith(one)))));
  expect(plans[0].outputs['plan-id']).toBe(plans[1].outputs['plan-id']);

  const runs = [...plans];
  for (const password of passwords) runs.push(await shop.deploy(undefined, inputsWith(password)));
  expect(outcomes(runs.at(-1)!)).toEqual({ 'ConfigMap/web-settings': 'update ready' });
  const maps = await shop.admin.list('v1', 'ConfigMap');
  const isSettings = ({ metadata }) => metadata.name === 'web-settings';
  expect(maps.find(isSettings)!.data).toEqual({
    level: 'info',
    url: 'db://app:second+s3cret%21@db',
    header: `Basic ${base64('app:second s3cret!')}`,
  });

  const reports = runs.map(({ log, summary, result }) => [log.replace(/^::add-mask::.*/gm, ''), summary, result]);
  const shown = JSON.stringify([reports, maps.filter((map) => !isSettings(map))]);
  for (const hidden of ['s3cret', ...passwords.map((one) => base64(`app:${one}`))]) expect(shown).not.toContain(hidden);
  expect(shown).toContain('info');
});
