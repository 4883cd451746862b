// The dependencies that a chart's folder declares.
import { join } from 'node:path';
import { parseSettings, readSettingsFile } from '../files/renderer.js';
import { exists, type Workspace } from '../files/workspace.js';
import { listAt, textAt } from '../model/json.js';
import { CHART_FILE } from './chart.js';
import { unpackChart, type ChartFiles } from './files.js';

export interface ChartDependency {
  name: string;
  repository: string;
}

export async function dependenciesOf(workspace: Workspace, folder: string): Promise<ChartDependency[]> {
  const files = [CHART_FILE, 'requirements.yaml'].map((name) => join(folder, name)).filter(exists);
  const contents = await Promise.all(files.map((file) => readSettingsFile(workspace, file)));
  return contents
    .flatMap((content) => listAt(content, 'dependencies'))
    .map((entry) => ({ name: textAt(entry, 'name') ?? '', repository: textAt(entry, 'repository') ?? '' }));
}

/** Helm knows a subchart by the name in its `Chart.yaml`, whatever its folder or archive is called. */
function subchartNamesIn(files: ChartFiles): string[] {
  return [...files].flatMap(([path, content]) => {
    const [, isFolder, isArchive] = /^charts\/[^_./][^/]*(?:(\/Chart\.yaml)|(\.tgz))$/.exec(path) ?? [];
    const chartFile = isFolder ? content : isArchive && unpackChart(content).get(CHART_FILE);
    return (chartFile && textAt(parseSettings(chartFile.toString(), path), 'name')) ?? [];
  });
}

export function lacksAny(dependencies: ChartDependency[], files: ChartFiles): boolean {
  const fetchable = dependencies.filter(({ repository }) => repository !== '');
  const present = fetchable.length > 0 ? subchartNamesIn(files) : [];
  return fetchable.some(({ name }) => !present.includes(name));
}
