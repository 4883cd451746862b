// One chart in a namespace of its own: deploys it with Helm or kapply, and reads what that made.
import { delimiter } from 'node:path';
import type { Json } from '../../../testbed/client.js';
import { ensureHelm3 } from '../../../testbed/tools.js';
import * as t from '../../support/index.js';
import { start } from '../../support/process.js';
import { writeChart, type Scenario } from './chart.js';
import { CRD, NAMESPACE } from './features.js';
import type { Step } from './values.js';

const NAME = 'shop';
const PATHS = { 3: `${await ensureHelm3()}${delimiter}${process.env.PATH}`, 4: process.env.PATH };
const KINDS = [
  ['v1', 'ConfigMap'],
  ['v1', 'Secret'],
  ['apps/v1', 'Deployment'],
  ['batch/v1', 'Job'],
];

export class Release {
  private readonly workspace: t.Workspace;
  private readonly home = t.workspace().path;
  private readonly watching = new AbortController();
  /** By UID, in the order of their creation. */
  private readonly jobs = new Map<string, Json>();
  private jobsRead = 0;

  private constructor(
    private readonly scenario: Scenario,
    private readonly namespace: t.TestNamespace,
  ) {
    this.workspace = writeChart(scenario, namespace.name);
    const path = `/apis/batch/v1/namespaces/${namespace.name}/jobs`;
    void t.admin.follow(path, (job) => this.jobs.set(job.metadata.uid, job), this.watching.signal);
  }

  static async prepare(scenario: Scenario): Promise<Release> {
    const release = new Release(scenario, await t.freshNamespace('differential'));
    await release.newHookRuns();
    return release;
  }

  async helmUpgrade(step: Step): Promise<void> {
    await this.arrange(step);
    if (this.scenario.features.includes('crds') && step === this.scenario.steps[0]) await this.serveCrd();
    // In a line of helm-set, a comma outside braces is text.
    const set = step.set.flatMap((line) => ['--set', line.includes('={') ? line : line.replaceAll(',', '\\,')]);
    await this.helm(
      'upgrade',
      '--install',
      NAME,
      './chart',
      '--values',
      'values.yaml',
      '--disable-openapi-validation',
      ...set,
    );
  }

  helmUninstall(): Promise<void> {
    return this.helm('uninstall', NAME);
  }

  async kapply(command: string, step: Step, inputs: t.Inputs = {}): Promise<t.ActionRun> {
    await this.arrange(step);
    const values = step.inline ? t.toYaml(step.values) : 'values.yaml';
    return this.action({ command, manifests: 'chart', 'helm-values': values, 'helm-set': step.set, ...inputs });
  }

  async destroy(): Promise<void> {
    await this.action({ command: 'destroy', 'allow-delete': 'CustomResourceDefinition' });
  }

  /** The namespace's objects, with its name replaced so that two releases can be compared. */
  async objects(): Promise<Json[]> {
    const lists = await Promise.all(KINDS.map(([apiVersion, kind]) => this.namespace.admin.list(apiVersion, kind)));
    const present = lists.flat().filter((object) => !object.metadata.deletionTimestamp);
    return JSON.parse(JSON.stringify(present).replaceAll(this.namespace.name, NAMESPACE));
  }

  /** The hook Jobs that were created since the last call, in order, even if they are gone. */
  async newHookRuns(): Promise<string[]> {
    // The watch has caught up when it has shown a Job that is created now.
    const last = t.job(t.unique('last'));
    const { metadata } = await this.namespace.admin.create({ ...last, spec: { ...last.spec, suspend: true } });
    await t.eventually(() => this.jobs.has(metadata.uid));
    await this.namespace.admin.delete(last);
    const created = [...this.jobs.values()].slice(this.jobsRead);
    this.jobsRead = this.jobs.size;
    return created
      .filter((job) => job.metadata.annotations?.['helm.sh/hook'])
      .map((job) => `${job.metadata.name} ${job.spec.template.spec.containers[0].image}`);
  }

  async cleanUp(): Promise<void> {
    this.watching.abort();
    await t.admin.delete(this.crd());
    await t.admin.request('DELETE', `/apis/apps/v1/namespaces/${this.namespace.name}/deployments`);
  }

  private crd(): Json {
    return JSON.parse(JSON.stringify(CRD).replaceAll(NAMESPACE, this.namespace.name));
  }

  /** Helm reads discovery as soon as its CRD is established, and a busy server may not list the CRD by then. */
  private async serveCrd(): Promise<void> {
    const { group } = (await t.admin.create(this.crd())).spec;
    await t.eventually(async () => (await t.kubectl(['api-resources', '--api-group', group])).includes(group));
  }

  private async arrange({ values, outside }: Step): Promise<void> {
    this.workspace.write({ 'values.yaml': values });
    await this.namespace.admin.apply(t.configMap('outside', outside));
  }

  private async helm(...args: string[]): Promise<void> {
    const env = { PATH: PATHS[this.scenario.helm], HOME: this.home, KUBECONFIG: t.bed.kubeconfigPath };
    const options = { env, cwd: this.workspace.path };
    const { code, log } = await start('helm', [...args, '--namespace', this.namespace.name], options).finished;
    if (code !== 0) throw new Error(`helm ${args.join(' ')} failed:\n${log}`);
  }

  private async action(inputs: t.Inputs): Promise<t.ActionRun> {
    const run = await t.runAction(
      { inventory: NAME, kubeconfig: this.namespace.kubeconfig, ...inputs },
      { workspace: this.workspace, env: { PATH: PATHS[this.scenario.helm] } },
    );
    if (run.code !== 0) throw new Error(`kapply failed with ${JSON.stringify(inputs)}:\n${run.log}`);
    return run;
  }
}
