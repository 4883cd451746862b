// Where a chart comes from: a folder, an archive, a repository or a registry.
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Limit } from '../files/limits.js';
import type { RenderContext } from '../files/renderer.js';
import { exists, type Workspace } from '../files/workspace.js';
import { rewording, UserError } from '../model/errors.js';
import { listed } from '../model/text.js';
import { isUrl, withoutCredentials } from '../model/url.js';
import {
  CHART_FILE,
  chartLabel,
  isChartFolder,
  isOciReference,
  repositoryChartOf,
  type Chart,
  type Helm,
} from './chart.js';
import { checkUnpackedSize, unpackChart, type ChartFiles } from './files.js';
import { checkSha256 } from '../download/download.js';
import { withDependencies } from './dependencies.js';
import { pullChart } from './registry.js';
import { findVersion } from './repository-index.js';
import { addedRepositories, Repository } from './repository.js';

export interface LoadedChart {
  files: ChartFiles;
  /** Helm reads `.helmignore` in a folder, and not in an archive. */
  isPacked: boolean;
}

async function downloadChart(chart: Chart, helm: Helm, context: RenderContext): Promise<Buffer> {
  if (isOciReference(chart)) return pullChart(chart, helm);
  const added = await addedRepositories(helm, context);
  if (!chart.startsWith('helm+'))
    return new Repository(new URL(chart), added, helm, context).archiveAt(chart.replace(/#.*/, ''));
  const { url, name, version } = repositoryChartOf(chart);
  const repository = new Repository(url, added, helm, context);
  const versions = await repository.versionsOf(name);
  const found = findVersion(versions, version);
  if (found) return repository.archiveAt(found.url);
  const offered = listed(
    versions.map((other) => other.version),
    5,
  );
  throw new UserError(`${withoutCredentials(url)} has no version ${version} of the chart ${name}. It has ${offered}.`);
}

async function archiveOf(chart: Chart, helm: Helm, context: RenderContext): Promise<Buffer> {
  const { workspace } = context;
  if (isUrl(chart)) {
    const archive = await downloadChart(chart, helm, context);
    checkSha256(archive, new URL(chart));
    return archive;
  }
  if (workspace.access(chart, () => statSync(chart)).size > Limit.fileBytes)
    throw new UserError(`${workspace.label(chart)} is larger than the limit of ${Limit.fileBytes / 2 ** 20} MiB.`);
  return workspace.access(chart, () => readFileSync(chart));
}

/** The files of any kind of chart. As in Helm, an archive must hold its dependencies. Those of a folder are fetched. */
export async function loadChart(chart: Chart, helm: Helm, context: RenderContext): Promise<LoadedChart> {
  const isPacked = !isChartFolder(chart);
  const source = await (isPacked ? archiveOf(chart, helm, context) : withDependencies(chart, helm, context));
  return rewording(
    () => {
      const files = source instanceof Map ? source : unpackChart(source);
      if (!files.has(CHART_FILE)) throw new UserError(`It holds no ${CHART_FILE}, so it is not a Helm chart.`);
      checkUnpackedSize(files);
      return { files, isPacked };
    },
    ({ message }) => new UserError(`Cannot read ${chartLabel(chart, context.workspace)}. ${message}`),
  );
}

/** Where the user finds a file of the chart. For a folder's packed or fetched subchart, it is `Chart.yaml`. */
export function templateLabel(chart: Chart, pathInChart: string, workspace: Workspace): string {
  if (!isChartFolder(chart)) return `${chartLabel(chart, workspace)}/${pathInChart}`;
  return workspace.label(join(chart, exists(join(chart, pathInChart)) ? pathInChart : CHART_FILE));
}
