import { cpSync, readdirSync } from 'node:fs';
import { isAbsolute, join, parse, resolve } from 'node:path';
import { readSettingsFile, type RenderContext } from '../files/renderer.js';
import { exists, type Workspace } from '../files/workspace.js';
import { ProgramError } from '../model/child-process.js';
import { listAt, textAt } from '../model/json.js';
import { CHART_FILE, isChartFolder, isOciReference, type Chart } from './chart.js';
import { readChartFolder, type ChartFiles } from './files.js';

/** Runs Helm, with a folder of its own that is removed afterwards. */
export interface Helm {
  scratch: string;
  run: (args: string[], signal?: AbortSignal) => Promise<unknown>;
}

function failedWith(error: unknown, cause: string): boolean {
  return error instanceof ProgramError && error.message.includes(cause);
}

/** Downloads `oci://host/path/chart`, with any `:version` or `@digest`, and gives its folder. */
export async function pullChart(reference: string, { scratch, run }: Helm): Promise<string> {
  const [, chart = reference, tag] = /^(oci:\/\/[^/]+\/[^:@]+):([^@]+)$/.exec(reference) ?? [];
  const folder = join(scratch, 'pulled');
  // A tag cannot hold the "+" of a version, so Helm writes "_" for it.
  const flags = ['--untar', `--untardir=${folder}`, ...(tag ? [`--version=${tag.replaceAll('_', '+')}`] : [])];
  try {
    await run(['pull', ...flags, '--', chart]);
  } catch (error) {
    // As in Docker, only a registry on this machine may use plain HTTP.
    if (!/^oci:\/\/(localhost|127\.0\.0\.1)[:/]/.test(chart) || !failedWith(error, 'HTTP response to HTTPS client'))
      throw error;
    await run(['pull', ...flags, '--plain-http', '--', chart]);
  }
  const unpacked = readdirSync(folder).map((name) => join(folder, name));
  return unpacked.find(isChartFolder) ?? folder;
}

interface ChartDependency {
  name: string;
  repository: string;
}

async function dependenciesOf(workspace: Workspace, folder: string): Promise<ChartDependency[]> {
  const files = [CHART_FILE, 'requirements.yaml'].map((name) => join(folder, name)).filter(exists);
  const contents = await Promise.all(files.map((file) => readSettingsFile(workspace, file)));
  return contents
    .flatMap((content) => listAt(content, 'dependencies'))
    .map((entry) => ({ name: textAt(entry, 'name') ?? '', repository: textAt(entry, 'repository') ?? '' }));
}

function lacksAny(dependencies: ChartDependency[], folder: string): boolean {
  const present = exists(join(folder, 'charts')) ? readdirSync(join(folder, 'charts')) : [];
  const names = new Set(present.flatMap((entry) => [entry, entry.replace(/-v?\d+\.\d+\.\d+.*\.tgz$/, '')]));
  return dependencies.some(({ name, repository }) => repository !== '' && !names.has(name));
}

async function fetchDependencies(copy: string, dependencies: ChartDependency[], { scratch, run }: Helm): Promise<void> {
  try {
    await run(['dependency', 'build', '--', copy]);
  } catch (error) {
    if (!failedWith(error, 'no repository definition')) throw error;
    // With a lock file Helm wants `helm repo add` first. That goes to a list of our own, and not the user's.
    const flags = [
      `--repository-config=${join(scratch, 'repositories.yaml')}`,
      `--repository-cache=${join(scratch, 'repositories')}`,
    ];
    const urls = new Set(dependencies.map(({ repository }) => repository).filter((url) => /^https?:/.test(url)));
    for (const [index, url] of [...urls].entries())
      await run(['repo', 'add', '--force-update', ...flags, '--', `dependency-${index}`, url]);
    await run(['dependency', 'build', '--skip-refresh', ...flags, '--', copy]);
  }
}

/** The chart's own folder if it holds its dependencies, else a copy into which they were fetched. */
export async function withDependencies(workspace: Workspace, chart: string, helm: Helm): Promise<string> {
  if (!lacksAny(await dependenciesOf(workspace, chart), chart)) return chart;
  // The copies keep their places relative to each other, for `file://../common`.
  const copyOf = (folder: string): string => join(helm.scratch, 'tree', folder.slice(parse(folder).root.length));
  const copied = new Set<string>();
  const prepare = async (folder: string): Promise<void> => {
    if (copied.has(folder)) return;
    copied.add(folder);
    readChartFolder(workspace, folder);
    // Node 22 and later follow nested links only when there is a filter.
    workspace.access(folder, () =>
      cpSync(workspace.realPath(folder), copyOf(folder), { recursive: true, dereference: true, filter: () => true }),
    );
    const dependencies = await dependenciesOf(workspace, folder);
    for (const { repository } of dependencies.filter((dependency) => dependency.repository.startsWith('file://'))) {
      const path = repository.slice('file://'.length);
      workspace.realPath(resolve(folder, path), join(folder, CHART_FILE));
      if (isAbsolute(path)) readChartFolder(workspace, path);
      else await prepare(resolve(folder, path));
    }
    if (lacksAny(dependencies, folder)) await fetchDependencies(copyOf(folder), dependencies, helm);
  };
  await prepare(chart);
  return copyOf(chart);
}

export interface LoadedChart {
  files: ChartFiles;
  /** Helm reads `.helmignore` in a folder, and not in an archive. */
  isPacked: boolean;
}

/** The files of any kind of chart, with its missing dependencies fetched. */
export async function loadChart(chart: Chart, helm: Helm, { workspace }: RenderContext): Promise<LoadedChart> {
  const isPacked = isOciReference(chart);
  const folder = isPacked ? await pullChart(chart, helm) : await withDependencies(workspace, chart, helm);
  return { files: readChartFolder(workspace, folder), isPacked };
}

/** Where the user finds a file of the chart. For a packed or fetched subchart, which has no file here, it is `Chart.yaml`. */
export function templateLabel(chart: Chart, pathInChart: string, workspace: Workspace): string {
  if (isOciReference(chart)) return `${chart}/${pathInChart}`;
  return workspace.label(join(chart, exists(join(chart, pathInChart)) ? pathInChart : CHART_FILE));
}
