import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import { UserError } from '../../model/errors.js';
import { listed } from '../../model/words.js';
import type { Reading } from '../draft.js';
import type { Input } from '../files/find.js';
import type { Loading } from '../options.js';
import { labelOf, renderChart } from './helm.js';
import { surveyKustomization } from './kustomization.js';
import { renderKustomization } from './kustomize.js';

function chartOf(input: Input): string[] {
  return input.type === 'registry' ? [input.reference] : input.type === 'chart' ? [input.place.path] : [];
}

/** Renders side by side. What a kustomization draws on gives nothing by itself, or it would be deployed twice. */
export async function renderAll(inputs: Input[], loading: Loading): Promise<Map<Input, Reading>> {
  const { workspace } = loading;
  const charts = inputs.flatMap(chartOf).map((chart) => labelOf(chart, loading));
  if (charts.length > 1) {
    throw new UserError(
      `\`manifests\` names the charts ${listed(charts)}, but an inventory holds one. Deploy each under its own \`inventory\`, or make them dependencies of one chart.`,
    );
  }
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
