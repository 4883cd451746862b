// What the rest of kapply knows of a chart without loading the renderer.
import { join } from 'node:path';
import { exists, type Workspace } from '../files/workspace.js';

export const CHART_FILE = 'Chart.yaml';

/** A chart's folder, or its `oci://` reference. */
export type Chart = string;

/** What a chart is told about the release and the cluster. */
export interface ChartContext {
  release: string;
  namespace: string;
  isUpgrade: boolean;
  kubeVersion: string;
  apiVersions: string[];
  /** The text of a kubeconfig, for `lookup`. */
  kubeconfig: string;
}

export function isOciReference(chart: Chart): boolean {
  return chart.startsWith('oci://');
}

export function isChartFolder(folder: string): boolean {
  return exists(join(folder, CHART_FILE));
}

export function chartLabel(chart: Chart, workspace: Workspace): string {
  return isOciReference(chart) ? chart : workspace.label(chart);
}
