import { expect, test } from '@jest/globals';
import { cpSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { ensureTools } from '../../testbed/tools.js';
import { runAction, type Inputs } from '../support/run.js';
import { workspace } from '../support/workspace.js';

const PROJECT = resolve(process.env.KAPPLY_CORPUS ?? '', 'kube-prometheus');
const env = { KUBEBUILDER_ASSETS: await ensureTools() };

/** A checkout of kube-prometheus beside one of its target branch. */
function pullRequest() {
  const folder = workspace();
  for (const place of ['deploy', 'main/deploy']) cpSync(PROJECT, join(folder.path, place), { recursive: true });
  const usual = { cluster: 'ephemeral', manifests: 'deploy', inventory: 'monitoring', namespace: 'monitoring' };
  return {
    remove: (file: string) => folder.write({ [file]: null }),
    /** Gives the line that it changed. */
    edit(file: string, before: string, after: string) {
      const lines = readFileSync(join(folder.path, file), 'utf8').split('\n');
      const index = lines.findIndex((line) => line.startsWith(before));
      expect(index).not.toBe(-1);
      folder.write({ [file]: lines.with(index, after).join('\n') });
      return String(index + 1);
    },
    plan: (inputs: Inputs) => runAction({ ...usual, ...inputs }, { event: 'pull_request', workspace: folder, env }),
  };
}

test('with no kubeconfig, a change to kube-prometheus previews as that change alone', async () => {
  const pull = pullRequest();
  pull.edit('deploy/prometheus-prometheus.yaml', '  replicas:', '  replicas: 5');
  pull.edit('deploy/grafana-deployment.yaml', '  replicas:', '  replicas: 4');
  pull.remove('deploy/grafana-serviceMonitor.yaml');
  const { code, result } = await pull.plan({ base: 'main/deploy' });

  expect([code, result.warnings]).toEqual([0, []]);
  const replicas = (after: number) => [{ path: 'spec.replicas', op: 'change', before: expect.any(Number), after }];
  expect(result.objects.filter(({ action, diff }) => action !== 'none' || diff.length > 0)).toMatchObject([
    { action: 'update', kind: 'Deployment', name: 'grafana', check: 'dry-run', diff: replicas(4) },
    { action: 'update', kind: 'Prometheus', name: 'k8s', check: 'dry-run', diff: replicas(5) },
    { action: 'delete', kind: 'ServiceMonitor', name: 'grafana' },
  ]);
}, 300_000);

test.each([
  ['with', 'main/deploy'],
  ['without', ''],
])(
  '%s a base, a misspelt field in a custom resource is reported on its line',
  async (_, base) => {
    const pull = pullRequest();
    const file = 'deploy/prometheus-prometheus.yaml';
    const line = pull.edit(file, '  replicas:', '  replicsa: 2');
    const { code, annotations, result } = await pull.plan({ base });

    expect(code).toBe(1);
    expect(annotations).toMatchObject([{ level: 'error', file, line, message: expect.stringContaining('replicsa') }]);
    expect(result.objects.filter(({ check }) => check === 'deferred')).toEqual([]);
  },
  300_000,
);
