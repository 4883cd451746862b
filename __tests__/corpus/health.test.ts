import { expect, test } from '@jest/globals';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { builtInHealth, loadHealthRules } from '../../src/health/assess.js';
import { generalHealth } from '../../src/health/custom/general.js';
import type { Assess } from '../../src/health/health.js';

const read = (file: string) => readFileSync(join(process.env.KAPPLY_CORPUS!, 'health', file), 'utf8');

// The labels are the Argo CD contributors'.
const samples = (JSON.parse(read('expected.json')) as { file: string; status: string }[])
  .filter(({ status }) => ['Healthy', 'Progressing', 'Degraded'].includes(status))
  .map(({ file, status }) => ({
    file,
    healthy: status === 'Healthy',
    object: loadAll(read(file), { json: true })[0] as any,
  }))
  .filter(({ object }) => object.status);

/** An object of unknown health passes in the end, so it counts as ready. */
function disagreements(assess: Assess, among = samples): string[] {
  const passes = (object: any) => ['ready', 'unknown'].includes(assess(object).state);
  return among.filter(({ object, healthy }) => passes(object) !== healthy).map(({ file }) => file);
}

const DIFFERENCES = {
  'hpa-v1-degraded-failedgetobjectmetric.yaml': 'An autoscaler without metrics must not block a fresh install.',
  'hpa-v1-degraded.yaml': 'The same.',
  'hpa-v1-progressing-with-no-annotations.yaml': 'Its controller first looks after 15 s, which every deploy would pay.',
  'CronJob/degraded.yaml': 'A past run says nothing of the manifest that is being deployed.',
  'pod-running-restart-never-with-ignore-annotation.yaml': "The annotation is Argo CD's own. Such a pod must complete.",
  'KafkaConnect/healthy.yaml': 'It is being deleted.',
  'progressing_newWorkloadGeneration.yaml': 'A miss: only an annotation shows that its workload has changed.',
};

test('the rules agree with 95% of the labels, and each difference has its reason', async () => {
  const differing = disagreements(await loadHealthRules([]));
  expect(differing.filter((file) => !Object.keys(DIFFERENCES).some((known) => file.endsWith(known)))).toEqual([]);
  expect(1 - differing.length / samples.length).toBeGreaterThanOrEqual(0.95);
});

test('the general rules alone agree with 95% of the labels of custom resources', () => {
  const custom = samples.filter(({ object }) => !builtInHealth(object));
  expect(1 - disagreements(generalHealth, custom).length / custom.length).toBeGreaterThanOrEqual(0.95);
});
