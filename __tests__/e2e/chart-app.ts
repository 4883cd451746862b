import { join } from 'node:path';
import * as t from '../support/index.js';
import { app } from './app.js';

/** An app whose manifests are a chart. `templates` are by file name. */
export async function chart(templates: Record<string, string | object>, values: object = {}) {
  const shop = await app({ manifests: 'chart' });
  const edit = (files: Record<string, string | object | null>) =>
    shop.workspace.write(
      Object.fromEntries(Object.entries(files).map(([name, text]) => [`chart/templates/${name}.yaml`, text])),
    );
  const setValues = (changed: object) => shop.workspace.write({ 'chart/values.yaml': { ...values, ...changed } });
  shop.workspace.write({ 'chart/Chart.yaml': { apiVersion: 'v2', name: 'shop', version: '1.0.0' } });
  edit(templates);
  setValues({});
  const target = ['--namespace', shop.namespace, '--kubeconfig', t.bed.kubeconfigPath];
  const helmInstall = () => t.helm(['upgrade', '--install', 'shop', join(shop.workspace.path, 'chart'), ...target]);
  return { ...shop, edit, setValues, helmInstall };
}

export type ChartApp = Awaited<ReturnType<typeof chart>>;

/** An app whose manifests are a chart. `files` are by their path in it. */
export async function chartApp(files: Record<string, string | object>, inputs: t.Inputs = {}) {
  const shop = await app({ manifests: 'chart', ...inputs });
  const edit = (more: Record<string, string | object | null>) =>
    shop.workspace.write(Object.fromEntries(Object.entries(more).map(([path, text]) => [`chart/${path}`, text])));
  edit({ 'Chart.yaml': { apiVersion: 'v2', name: 'shop', version: '1.0.0' }, ...files });
  return { ...shop, edit };
}
