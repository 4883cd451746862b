import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { existsSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { startBed } from '../../testbed/bed.js';
import { runAction } from '../support/run.js';

const CORPUS = resolve(process.env.KAPPLY_CORPUS ?? '');
const sets = readdirSync(CORPUS, { withFileTypes: true })
  .filter((entry) => entry.isDirectory() && !existsSync(join(CORPUS, entry.name, 'expected.json')))
  .map(({ name }) => name);

// The sets bring webhooks and APIServices of their own, so they get a cluster of their own, with no kubelet.
let bed: Awaited<ReturnType<typeof startBed>>;
beforeAll(async () => {
  bed = await startBed({ node: false });
});
afterAll(() => bed.stop());

test.each(sets)(
  '%s installs in one run, is then unchanged, and is destroyed',
  async (set) => {
    const inputs = {
      manifests: set,
      inventory: set,
      namespace: set,
      'create-namespace': true,
      kubeconfig: bed.kubeconfig,
      wait: false,
    };
    const run = async (more: object) => {
      const { code, log, result, outputs } = await runAction({ ...inputs, ...more }, { workspace: CORPUS });
      if (code !== 0) throw new Error(log);
      return { outputs, objects: result.objects.filter(({ status }) => status !== 'skipped') };
    };

    const preview = await run({ command: 'plan' });
    const first = await run({ command: 'apply', 'expect-plan': preview.outputs['plan-id'] });
    expect(first.objects.length).toBeGreaterThan(0);
    expect(first.outputs.created).toBe(String(first.objects.length));

    const second = await run({ command: 'apply' });
    expect(second.objects.filter(({ action, diff }) => action !== 'none' || diff.length > 0)).toEqual([]);

    const everything = ['Namespace', 'CustomResourceDefinition', 'PersistentVolumeClaim'];
    const destroyed = await run({ command: 'destroy', wait: true, 'allow-delete': everything, 'prune-timeout': '90s' });
    expect(destroyed.outputs.deleted).toBe(first.outputs.created);
    const after = await run({ command: 'plan' });
    expect(after.outputs.created).toBe(first.outputs.created);
  },
  300_000,
);
