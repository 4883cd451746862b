import { toYaml, workspace, type Files } from '../../__tests__/support/workspace.js';
import { application } from '../application.js';
import type { Lab } from '../lab.js';
import { compare, measure, runJob, type Sample } from '../measure.js';
import type { Options } from '../options.js';
import { atMost, printFigures, seconds } from '../tables.js';
import { action, peer } from '../tools.js';

type Contender = () => Promise<Sample>;

const yamlOf = (size: number): string => toYaml(application(size, 'original').flat());

/** Deploys the files once, and gives the measurement of deploying them again. */
async function unchangedDeploy(
  lab: Lab,
  size: number,
  files: Files,
  inputs: Record<string, string> = {},
): Promise<Contender> {
  const task = {
    folder: workspace(files).path,
    kubeconfig: lab.kubeconfig('direct', await lab.newNamespace()),
    inputs,
  };
  await runJob(lab, action('apply', { ...task, expected: { created: size } }));
  return () => measure(lab, action('apply', { ...task, expected: { unchanged: size } }));
}

function rendererAlone(lab: Lab, words: string, files: Files): Contender {
  const job = peer(words, { folder: workspace(files).path, kubeconfig: '', expected: {} });
  return () => measure(lab, job);
}

export async function rendering(lab: Lab, options: Options): Promise<void> {
  for (const size of options.sizes) {
    const plain = { 'templates/all.yaml': yamlOf(size) };
    const kustomization = { ...plain, 'kustomization.yaml': { resources: Object.keys(plain) } };
    const chart = { ...plain, 'Chart.yaml': { apiVersion: 'v2', name: 'shop', version: '1.0.0' } };
    const times = await compare(options, {
      plain: await unchangedDeploy(lab, size, plain),
      kustomization: await unchangedDeploy(lab, size, kustomization, { manifests: '.' }),
      chart: await unchangedDeploy(lab, size, chart, { manifests: '.' }),
      kustomize: rendererAlone(lab, 'kustomize build .', kustomization),
      helm: rendererAlone(lab, 'helm template shop .', chart),
    });
    const beyond = (ours: Sample, renderer: Sample): number => ours.seconds - times.plain.seconds - renderer.seconds;
    printFigures(`Rendering ${size} objects, in an unchanged deploy`, [
      ['plain files', seconds(times.plain.seconds), ''],
      ['`kustomize build` alone', seconds(times.kustomize.seconds), ''],
      atMost('a kustomization, beyond those two', beyond(times.kustomization, times.kustomize), 0.1),
      ['`helm template` alone', seconds(times.helm.seconds), ''],
      atMost('a chart, beyond that and plain files', beyond(times.chart, times.helm), 0.1),
    ]);
  }
}

export async function expressions(lab: Lab, options: Options): Promise<void> {
  for (const size of options.sizes) {
    const literal = yamlOf(size);
    const templated = literal.replaceAll(':1.0.0', ':${var.tag}');
    const inputs = { vars: 'tag: 1.0.0' };
    const { none, unused, used } = await compare(options, {
      none: await unchangedDeploy(lab, size, { 'templates/all.yaml': literal }),
      unused: await unchangedDeploy(lab, size, { 'templates/all.yaml': literal }, inputs),
      used: await unchangedDeploy(lab, size, { 'templates/all.yaml': templated }, inputs),
    });
    printFigures(`Expressions in ${size} objects, in an unchanged deploy`, [
      ['no `vars`', seconds(none.seconds), ''],
      ['added by `vars` that no manifest uses', seconds(unused.seconds - none.seconds), 'nothing beyond noise'],
      ['added by an expression in every Deployment', seconds(used.seconds - none.seconds), ''],
    ]);
  }
}
