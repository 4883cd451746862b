import type { HelmContext } from '../helm/render.js';
import type { OutputContext } from '../helm/values-in-output.js';
import type { Host } from '../model/host.js';
import type { Settings } from '../model/settings.js';

export interface LoadOptions extends Pick<HelmContext, 'redactor' | 'signal' | 'warn' | 'chartContext'> {
  entries: string[];
  settings: OutputContext['settings'] & Pick<Settings, 'images' | 'outputs'>;
  host: Pick<Host, 'workspace' | 'confined' | 'env' | 'readStandardInput'>;
  imagesMayMatchNothing?: boolean;
}

/** What the steps of one load share. */
export type LoadContext = LoadOptions & HelmContext;
