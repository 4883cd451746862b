import { mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Limit } from '../files/limits.js';
import type { Parsed } from '../files/read.js';
import { withoutQuotedInput } from '../files/renderer.js';
import { looksLikeSecret } from '../files/secrets.js';
import { exists, pathFrom } from '../files/workspace.js';
import { isNotInstalled, ProgramError, runProgram } from '../model/child-process.js';
import { UserError } from '../model/errors.js';
import { chartLabel, type Chart, type ChartContext } from './chart.js';
import { withGeneratedPaths } from './generated-values.js';
import { scanChart } from './scan.js';
import { writeChartFolder } from './files.js';
import { loadChart, templateLabel, type Helm } from './sources.js';
import { prepareValues, valuesRedactor, type ValuesContext } from './values.js';

export interface HelmContext extends ValuesContext {
  /** Called only when there is a chart. */
  chartContext: () => Promise<ChartContext>;
}

/** Helm reads only the kubeconfig in `scratch`, and its own variables cannot point it at another cluster. */
function helmIn(scratch: string, { host, signal: runSignal }: HelmContext): Helm {
  const inherited = Object.entries(host.env).filter(
    ([name]) => !/^(HELM_(KUBE|NAMESPACE|DEBUG)|KUBERNETES_SERVICE_)/.test(name),
  );
  const env = { ...Object.fromEntries(inherited), KUBECONFIG: join(scratch, 'kubeconfig') };
  const run: Helm['run'] = (args, ownSignal) => {
    const signal = ownSignal ? AbortSignal.any([runSignal, ownSignal]) : runSignal;
    return runProgram('helm', args, { env, signal, maxBuffer: Limit.fileBytes });
  };
  return { scratch, run };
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

/** The template behind an output file. For a packed or fetched subchart, which has no file here, it is `Chart.yaml`. */
function templateOf(outputFile: string, chart: Chart, context: HelmContext): string {
  return templateLabel(chart, outputFile.slice(outputFile.indexOf('/') + 1), context.workspace);
}

async function readOutput(folder: string, chart: Chart, context: HelmContext): Promise<Parsed> {
  const { reader, workspace, warn } = context;
  const names = exists(folder) ? readdirSync(folder, { recursive: true, encoding: 'utf8' }).sort() : [];
  const parsed: Parsed = { drafts: [], errors: [] };
  for (const path of names.map((name) => join(folder, name)).filter((entry) => statSync(entry).isFile())) {
    const source = { file: templateOf(pathFrom(folder, path), chart, context), line: 1 };
    // Helm lets the last of two equal keys count, and many published charts rely on it.
    const onDuplicateKey = (): void =>
      warn({ message: `${source.file} renders a key twice. The last one counts.`, source });
    const { drafts, errors } = await reader.read(source.file, () => workspace.readText(path), onDuplicateKey);
    const isFromCrdsFolder = /^[^/]+(\/charts\/[^/]+)*\/crds\//.test(pathFrom(folder, path));
    parsed.drafts = parsed.drafts.concat(drafts.map(({ value }) => ({ value, source, isFromCrdsFolder })));
    parsed.errors = parsed.errors.concat(errors.map(({ message }) => ({ message, source })));
  }
  return parsed;
}

async function render(chart: Chart, helm: Helm, context: HelmContext): Promise<Parsed> {
  const { workspace } = context;
  const { files: values } = await prepareValues(context);
  const folder = join(helm.scratch, 'chart');
  writeChartFolder((await loadChart(chart, helm, context)).files, folder);
  const { usesLookup, usesRandom, hasSecret } = scanChart(workspace, folder, values);
  const chartContext = await context.chartContext();
  // The values files are copied, because `--values` splits a path at commas, and Helm cannot read UTF-16.
  const flags = [
    ...contextFlags(chartContext),
    ...values.map((text, index) => `--values=${writePrivate(helm, `values-${index}.yaml`, text)}`),
  ];
  if (usesLookup) {
    writePrivate(helm, 'kubeconfig', chartContext.kubeconfig);
    flags.push('--dry-run=server');
  }

  // `--output-dir` stops Helm from checking the objects against the cluster. That check costs a request for each,
  // and rejects objects that Helm does not own and kinds whose CRD is not installed yet.
  const template = async (name: string, signal?: AbortSignal): Promise<string> => {
    const output = join(helm.scratch, name);
    const args = ['template', '--include-crds', `--output-dir=${output}`, ...flags, '--', chartContext.release, folder];
    await helm.run(args, signal);
    return output;
  };
  const cancelSecond = new AbortController();
  const second = usesRandom && hasSecret ? template('second', cancelSecond.signal) : undefined;
  const secondEnded = second?.catch(() => undefined);
  try {
    const parsed = await readOutput(await template('first'), chart, context);
    if (!second || !parsed.drafts.some(({ value }) => looksLikeSecret(value))) return parsed;
    const again = await readOutput(await second, chart, { ...context, warn: () => undefined });
    return { ...parsed, drafts: withGeneratedPaths(parsed.drafts, again.drafts) };
  } finally {
    cancelSecond.abort();
    await secondEnded;
  }
}

async function explainFailure(stderr: string, chart: Chart, helm: Helm, context: HelmContext): Promise<UserError> {
  const { redactor } = context;
  const values = await valuesRedactor(chart, context);
  const cause = withoutQuotedInput(values.clean(redactor.clean(stderr.replaceAll(helm.scratch, ''))));
  const [, template, line = '1'] = /([^\s"():]+\/templates\/[^\s"():]+)(?::(\d+))?/.exec(stderr) ?? [];
  const advice = 'Run `helm template` with the same values to see it in full.';
  const source = template ? { file: templateOf(template, chart, context), line: Number(line) } : undefined;
  return new UserError(`Helm cannot render ${chartLabel(chart, context.workspace)}: ${cause}\n${advice}`, source);
}

export async function renderChart(chart: Chart, context: HelmContext): Promise<Parsed> {
  const helm = helmIn(mkdtempSync(join(tmpdir(), 'kapply-helm-')), context);
  try {
    return await render(chart, helm, context);
  } catch (error) {
    if (!(error instanceof ProgramError)) throw error;
    if (!isNotInstalled(error)) throw await explainFailure(error.message, chart, helm, context);
    throw new UserError(
      `${chartLabel(chart, context.workspace)} is a Helm chart, but helm is not on the PATH. Install Helm 3 or 4.`,
    );
  } finally {
    rmSync(helm.scratch, { recursive: true, force: true, maxRetries: 3 });
  }
}
