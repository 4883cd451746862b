import type { Reader } from '../files/read.js';
import type { Workspace } from '../files/workspace.js';
import type { ChartContext } from '../helm/chart.js';
import type { Notice } from '../model/events.js';
import type { Host } from '../model/host.js';
import type { Redactor } from '../model/redactor.js';
import type { Settings } from '../model/settings.js';

export type { ChartContext };

export interface LoadOptions {
  entries: string[];
  settings: Pick<Settings, 'images' | 'helmValues' | 'vars' | 'secretVars' | 'locals' | 'outputs'>;
  host: Pick<Host, 'workspace' | 'confined' | 'env' | 'readStandardInput'>;
  redactor: Redactor;
  signal: AbortSignal;
  warn: (notice: Notice) => void;
  imagesMayMatchNothing?: boolean;
  /** Called only when there is a chart. */
  chartContext: () => Promise<ChartContext>;
}

/** What the steps of one load share. */
export interface LoadContext extends LoadOptions {
  workspace: Workspace;
  reader: Reader;
}
