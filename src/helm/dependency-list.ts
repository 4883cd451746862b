// The dependencies that a chart's folder declares.
import { join } from 'node:path';
import { readSettingsFile } from '../files/renderer.js';
import { exists, type Workspace } from '../files/workspace.js';
import { listAt, textAt } from '../model/json.js';
import { CHART_FILE } from './chart.js';
import type { ChartFiles } from './files.js';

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

export function lacksAny(dependencies: ChartDependency[], files: ChartFiles): boolean {
  const present = [...files.keys()].flatMap((path) => /^charts\/([^/]+)/.exec(path)?.[1] ?? []);
  const names = new Set(present.flatMap((entry) => [entry, entry.replace(/-v?\d+\.\d+\.\d+.*\.tgz$/, '')]));
  return dependencies.some(({ name, repository }) => repository !== '' && !names.has(name));
}
