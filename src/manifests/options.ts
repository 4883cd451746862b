import type { Host } from '../model/host.js';
import type { Redactor } from '../model/redactor.js';
import type { Notice } from '../model/events.js';
import type { Settings } from '../model/settings.js';
import type { Workspace } from './files/workspace.js';
import type { Reader } from './read.js';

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

export interface LoadOptions {
  entries: string[];
  settings: Pick<Settings, 'images' | 'helmValues' | 'vars' | 'secretVars' | 'locals' | 'outputs'>;
  host: Pick<Host, 'workspace' | 'confined' | 'env' | 'readStandardInput'>;
  redactor: Redactor;
  signal: AbortSignal;
  warn: (problem: Notice) => void;
  imagesMayMatchNothing?: boolean;
  /** Called only when there is a chart. */
  chartContext: () => Promise<ChartContext>;
}

/** What the steps of one load share. */
export interface Loading extends LoadOptions {
  workspace: Workspace;
  reader: Reader;
}
