import { mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { UserError } from '../../model/errors.js';
import { forEachLeaf } from '../../model/json.js';
import { Redactor } from '../../model/redactor.js';
import { looksLikeSecret, type Reading } from '../draft.js';
import { CHART_FILE } from '../files/find.js';
import { exists } from '../files/pattern.js';
import { pathFrom, type Workspace } from '../files/workspace.js';
import type { ChartContext, Loading } from '../options.js';
import { ENCRYPTED } from '../secret.js';
import { habitsOfChart } from './chart-scan.js';
import { pullChart, withDependencies, type Helm } from './chart-source.js';
import { MissingProgram, ProgramFailure, runProgram, withoutQuotedInput } from './program.js';
import { readNamedFile, readSettingsFile } from './settings-file.js';
import { withVolatilePaths } from './volatile.js';

/** A chart's folder, or its `oci://` reference. */
type Chart = string;

function isRemote(chart: Chart): boolean {
  return chart.startsWith('oci://');
}

export function labelOf(chart: Chart, { workspace }: Loading): string {
  return isRemote(chart) ? chart : workspace.label(chart);
}

/** Helm reads only the kubeconfig in `scratch`, and its own variables cannot point it at another cluster. */
function helmIn(scratch: string, { host, signal }: Loading): Helm {
  const inherited = Object.entries(host.env).filter(
    ([name]) => !/^(HELM_(KUBE|NAMESPACE|DEBUG)|KUBERNETES_SERVICE_)/.test(name),
  );
  const env = { ...Object.fromEntries(inherited), KUBECONFIG: join(scratch, 'kubeconfig') };
  return { scratch, run: (args, own) => runProgram('helm', args, env, own ? AbortSignal.any([signal, own]) : signal) };
}

function writePrivate({ scratch }: Helm, name: string, text: string): string {
  writeFileSync(join(scratch, name), text, { mode: 0o600 });
  return join(scratch, name);
}

function contextFlags({ namespace, kubeVersion, apiVersions, isUpgrade }: ChartContext): string[] {
  return [
    `--namespace=${namespace}`,
    `--kube-version=${kubeVersion}`,
    ...apiVersions.map((version) => `--api-versions=${version}`),
    ...(isUpgrade ? ['--is-upgrade'] : []),
  ];
}

/** The template that gave an output file. That of a packed or fetched subchart has no place in the workspace. */
function templateOf(outputFile: string, chart: Chart, loading: Loading): string {
  const template = outputFile.slice(outputFile.indexOf('/') + 1);
  if (isRemote(chart)) return `${chart}/${template}`;
  return loading.workspace.label(join(chart, exists(join(chart, template)) ? template : CHART_FILE));
}

async function readOutput(folder: string, chart: Chart, loading: Loading): Promise<Reading> {
  const paths = exists(folder)
    ? readdirSync(folder, { recursive: true, encoding: 'utf8' })
        .sort()
        .map((name) => join(folder, name))
    : [];
  const reading: Reading = { drafts: [], findings: [] };
  for (const path of paths.filter((entry) => statSync(entry).isFile())) {
    const source = { file: templateOf(pathFrom(folder, path), chart, loading), line: 1 };
    // Helm lets the last of two equal keys count, and many published charts rely on it.
    const onDuplicateKey = (): void =>
      loading.warn({ message: `${source.file} renders a key twice. The last one counts.`, source });
    const { drafts, findings } = await loading.reader.read(
      source.file,
      () => loading.workspace.readText(path),
      onDuplicateKey,
    );
    reading.drafts = reading.drafts.concat(drafts.map(({ value }) => ({ value, source })));
    reading.findings = reading.findings.concat(findings.map(({ message }) => ({ message, source })));
  }
  return reading;
}

async function readValues(file: string, workspace: Workspace): Promise<string> {
  const text = await readNamedFile(workspace, resolve(workspace.root, file));
  if (/\bmac"?: "?ENC\[/.test(text)) throw new UserError(`${file} ${ENCRYPTED}`);
  return text;
}

async function render(chart: Chart, helm: Helm, loading: Loading): Promise<Reading> {
  const { workspace, settings } = loading;
  const values = await Promise.all(settings.helmValues.map((file) => readValues(file, workspace)));
  const folder = isRemote(chart) ? await pullChart(chart, helm) : await withDependencies(workspace, chart, helm);
  const habits = habitsOfChart(workspace, folder, values);
  const context = await loading.chartContext();
  // Copies, because `--values` splits a path at commas, and Helm cannot read UTF-16.
  const flags = [
    ...contextFlags(context),
    ...values.map((text, index) => `--values=${writePrivate(helm, `values-${index}.yaml`, text)}`),
  ];
  if (habits.looksUp) {
    writePrivate(helm, 'kubeconfig', context.kubeconfig);
    flags.push('--dry-run=server');
  }

  // With `--output-dir` Helm has no manifest left to check against the cluster. It would refuse objects that are
  // not its own and kinds whose CRD is yet to come, at a request for each object.
  const template = async (name: string, signal?: AbortSignal): Promise<string> => {
    const output = join(helm.scratch, name);
    await helm.run(
      ['template', '--include-crds', `--output-dir=${output}`, ...flags, '--', context.release, folder],
      signal,
    );
    return output;
  };
  const needless = new AbortController();
  const second = habits.invents && habits.hasSecret ? template('second', needless.signal) : undefined;
  const secondEnded = second?.catch(() => undefined);
  try {
    const reading = await readOutput(await template('first'), chart, loading);
    if (!second || !reading.drafts.some(({ value }) => looksLikeSecret(value))) return reading;
    const again = await readOutput(await second, chart, { ...loading, warn: () => undefined });
    return { ...reading, drafts: withVolatilePaths(reading.drafts, again.drafts) };
  } finally {
    needless.abort();
    await secondEnded;
  }
}

/** Which values would have gone into a Secret is unknown when nothing was rendered, so all that the user set are hidden. */
async function explainFailure(complaint: string, chart: Chart, helm: Helm, loading: Loading): Promise<UserError> {
  const { workspace, settings, redactor } = loading;
  const hidden = new Redactor();
  const learn = async (file: string, keys: RegExp): Promise<void> =>
    forEachLeaf(await readSettingsFile(workspace, file), (leaf, path) => {
      if ((typeof leaf === 'string' || typeof leaf === 'number') && keys.test(path.join('.'))) hidden.add(String(leaf));
    });
  for (const file of settings.helmValues) await learn(resolve(workspace.root, file), /./);
  if (exists(join(chart, 'values.yaml')))
    await learn(join(chart, 'values.yaml'), /pass|secret|token|key|credential|auth/i);
  const cause = withoutQuotedInput(hidden.clean(redactor.clean(complaint.replaceAll(join(helm.scratch, 'tree'), ''))));
  const [, template, line = '1'] = /([^\s"():]+\/templates\/[^\s"():]+)(?::(\d+))?/.exec(complaint) ?? [];
  const advice =
    isRemote(chart) && !template
      ? 'Check the reference, and run `helm registry login` first for a private registry.'
      : 'Run `helm template` with the same values to see it in full.';
  const source = template ? { file: templateOf(template, chart, loading), line: Number(line) } : undefined;
  return new UserError(`Helm cannot render ${labelOf(chart, loading)}: ${cause}\n${advice}`, source);
}

export async function renderChart(chart: Chart, loading: Loading): Promise<Reading> {
  const helm = helmIn(mkdtempSync(join(tmpdir(), 'kapply-helm-')), loading);
  try {
    return await render(chart, helm, loading);
  } catch (error) {
    if (error instanceof ProgramFailure) throw await explainFailure(error.message, chart, helm, loading);
    if (!(error instanceof MissingProgram)) throw error;
    throw new UserError(
      `${labelOf(chart, loading)} is a Helm chart, but helm is not on the PATH. Install Helm 3 or 4.`,
    );
  } finally {
    rmSync(helm.scratch, { recursive: true, force: true, maxRetries: 3 });
  }
}
