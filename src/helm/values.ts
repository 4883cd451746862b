import { join, resolve } from 'node:path';
import { readNamedFile, readSettingsFile, type RenderContext } from '../files/renderer.js';
import { ENCRYPTED } from '../files/secrets.js';
import { exists, type Workspace } from '../files/workspace.js';
import { UserError } from '../model/errors.js';
import { forEachLeaf } from '../model/json.js';
import { Redactor } from '../model/redactor.js';
import type { Settings } from '../model/settings.js';
import type { Chart } from './chart.js';

export interface ValuesContext extends RenderContext {
  settings: Pick<Settings, 'helmValues'>;
}

/** What Helm is given for the inputs `helm-values` and `helm-set`. */
export interface HelmValues {
  /** Texts to pass as `--values`, in this order. */
  files: string[];
  /** To render before the chart's own templates, with the root chart's context. It prints nothing, and may be empty. */
  firstTemplate: string;
}

/** The text of one file of `helm-values`. */
async function readValues(workspace: Workspace, file: string): Promise<string> {
  const text = await readNamedFile(workspace, resolve(workspace.root, file));
  if (/\bmac"?: "?ENC\[/.test(text)) throw new UserError(`${file} ${ENCRYPTED}`);
  return text;
}

export async function prepareValues({ workspace, settings }: ValuesContext): Promise<HelmValues> {
  return {
    files: await Promise.all(settings.helmValues.map((file) => readValues(workspace, file))),
    firstTemplate: '',
  };
}

/**
 * For the error of a failed render, when it is unknown which values would have gone into a Secret.
 * Masks every value that the user set, and the chart's defaults whose keys suggest a credential.
 */
export async function valuesRedactor(chart: Chart, { workspace, settings }: ValuesContext): Promise<Redactor> {
  const redactor = new Redactor();
  const add = async (file: string, keys: RegExp): Promise<void> =>
    forEachLeaf(await readSettingsFile(workspace, file), (leaf, path) => {
      if ((typeof leaf === 'string' || typeof leaf === 'number') && keys.test(path.join('.'))) redactor.add(`${leaf}`);
    });
  for (const file of settings.helmValues) await add(resolve(workspace.root, file), /./);
  const defaults = join(chart, 'values.yaml');
  if (exists(defaults)) await add(defaults, /pass|secret|token|key|credential|auth/i);
  return redactor;
}
