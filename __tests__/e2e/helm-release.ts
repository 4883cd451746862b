// A chart that both Helm and kapply deploy.
import { join } from 'node:path';
import { ensureHelm3 } from '../../testbed/tools.js';
import * as t from '../support/index.js';
import { start } from '../support/process.js';
import { watchedApp } from '../faults/watched.js';

export const ADOPT = { 'inventory-policy': 'AdoptIfNoInventory' };
export const RECORDS = { labelSelector: 'owner=helm' };

/** `templates` are by file name. */
export async function helmApp(templates: Record<string, string | object>, { major = 4, release = 'shop' } = {}) {
  const { shop, proxy, through } = await watchedApp({
    manifests: 'chart',
    ...(release !== 'shop' && { 'release-name': release }),
  });
  const program = major === 3 ? join(await ensureHelm3(), 'helm') : 'helm';
  const edit = (files: Record<string, string | object | null>) =>
    shop.workspace.write(
      Object.fromEntries(Object.entries(files).map(([name, text]) => [`chart/templates/${name}.yaml`, text])),
    );
  shop.workspace.write({ 'chart/Chart.yaml': { apiVersion: 'v2', name: 'shop', version: '1.0.0' } });
  edit(templates);

  const tryHelm = (args: string[], more: NodeJS.ProcessEnv = {}) => {
    const env = { PATH: process.env.PATH, HOME: shop.workspace.path, KUBECONFIG: t.bed.kubeconfigPath, ...more };
    return start(program, [...args, '--namespace', shop.namespace], { env, cwd: shop.workspace.path }).finished;
  };
  const helm = async (args: string[], env?: NodeJS.ProcessEnv) => {
    const { code, log } = await tryHelm(args, env);
    if (code !== 0) throw new Error(`helm ${args.join(' ')} failed:\n${log}`);
  };
  const upgrade = ['upgrade', '--install', release, './chart'];
  return {
    ...{ ...shop, proxy, through, edit, helm },
    helmUpgrade: (flags: string[] = [], env?: NodeJS.ProcessEnv) => helm([...upgrade, ...flags], env),
    tryHelmUpgrade: (flags: string[] = []) => tryHelm([...upgrade, ...flags]),
    deleteRecords: () => t.kubectl(['delete', 'secret', '--namespace', shop.namespace, '--selector', 'owner=helm']),
    /** Of the ConfigMaps, less the cluster's own. */
    configMaps: async () =>
      (await shop.admin.list('v1', 'ConfigMap'))
        .map(({ metadata }) => metadata.name)
        .filter((name) => name !== 'kube-root-ca.crt')
        .sort(),
  };
}

export type HelmApp = Awaited<ReturnType<typeof helmApp>>;
