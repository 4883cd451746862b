import { availableParallelism } from 'node:os';
import { resolve } from 'node:path';
import pLimit from 'p-limit';
import { UserError } from '../model/errors.js';
import { listed } from '../model/words.js';
import type { Reading } from './draft.js';
import { findInputs, type Input } from './files/find.js';
import { textOf } from './files/workspace.js';
import type { Loading } from './options.js';
import { renderChart } from './render/helm.js';
import { surveyKustomization } from './render/kustomization.js';
import { renderKustomization } from './render/kustomize.js';

function readPlain(file: string, load: () => string | Promise<string>, { reader, warn }: Loading): Promise<Reading> {
  return reader.read(file, async () => {
    const text = await load();
    // A step that failed to write its output leaves such a file, and what it held would be pruned.
    if (text.trim() === '') warn({ message: `${file} is empty.`, source: { file, line: 1 } });
    return text;
  });
}

async function readStandardInput(loading: Loading): Promise<Reading> {
  const { host } = loading;
  if (!host.readStandardInput)
    throw new UserError('`manifests` has "-", but only the command line reads standard input.');
  const bytes = await host.readStandardInput();
  return readPlain('(standard input)', () => textOf(bytes), loading);
}

function chartOf(input: Input): string[] {
  return input.type === 'registry' ? [input.reference] : input.type === 'chart' ? [input.place.path] : [];
}

/** Renders side by side. What a kustomization draws on gives nothing by itself, or it would be deployed twice. */
async function renderAll(inputs: Input[], loading: Loading): Promise<Map<Input, Reading>> {
  const { workspace } = loading;
  const surveys = await Promise.all(
    inputs.map(async (input) =>
      input.type === 'kustomization' ? surveyKustomization(workspace, input.place) : undefined,
    ),
  );
  const drawnOn = new Set(surveys.flatMap((survey) => (survey ? [...survey.bases, ...survey.resourceFiles] : [])));
  const limit = pLimit(availableParallelism());
  const rendered = new Map<Input, Reading>();
  const renders = inputs.map(async (input, index) => {
    const [chart] = chartOf(input);
    const survey = surveys[index];
    if ('place' in input && drawnOn.has(input.place.real)) rendered.set(input, { drafts: [], findings: [] });
    else if (chart) rendered.set(input, await renderChart(chart, loading));
    else if (survey) rendered.set(input, await limit(() => renderKustomization(survey, loading)));
  });
  // Every renderer has ended, and removed its files, before the first failure is reported.
  await Promise.allSettled(renders);
  await Promise.all(renders);
  return rendered;
}

/** Finds, renders and parses everything that `manifests` names. */
export async function readInputs(loading: Loading): Promise<Reading[]> {
  const { workspace, entries, settings, warn } = loading;
  const valuesFiles = settings.helmValues.map((file) => resolve(workspace.root, file));
  const found = await findInputs(workspace, entries, warn);
  const inputs = found.filter((input) => input.type !== 'file' || !valuesFiles.includes(input.place.path));
  const charts = inputs.flatMap(chartOf).map((chart) => (chart.startsWith('oci://') ? chart : workspace.label(chart)));
  if (charts.length > 1) {
    throw new UserError(
      `\`manifests\` names the charts ${listed(charts)}, but an inventory holds one. Deploy each under its own \`inventory\`, or make them dependencies of one chart.`,
    );
  }
  if (charts.length === 0 && valuesFiles.length > 0 && entries.length > 0)
    warn({ message: '`helm-values` has no effect, as `manifests` names no chart.' });

  const rendered = await renderAll(inputs, loading);
  const readings: Reading[] = [];
  for (const input of inputs) {
    const reading = rendered.get(input);
    if (reading) readings.push(reading);
    else if (input.type !== 'file') readings.push(await readStandardInput(loading));
    else
      readings.push(
        await readPlain(workspace.label(input.place.path), () => workspace.readText(input.place.path), loading),
      );
  }
  return readings;
}
