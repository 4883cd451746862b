import * as t from '../support/index.js';
import { app } from './app.js';

/** An app whose manifests are a chart. `files` are by their path in it. */
export async function chartApp(files: Record<string, string | object>, inputs: t.Inputs = {}) {
  const shop = await app({ manifests: 'chart', ...inputs });
  const edit = (more: Record<string, string | object | null>) =>
    shop.workspace.write(Object.fromEntries(Object.entries(more).map(([path, text]) => [`chart/${path}`, text])));
  edit({ 'Chart.yaml': { apiVersion: 'v2', name: 'shop', version: '1.0.0' }, ...files });
  return { ...shop, edit };
}
