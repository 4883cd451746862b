import { UserError } from '../../model/errors.js';
import { isRecord, type JsonRecord } from '../../model/json.js';
import type { Workspace } from '../files/workspace.js';
import { parseDocument } from '../yaml/parse.js';
import { splitDocuments } from '../yaml/split.js';

/** The mapping in a kustomization, a `Chart.yaml` or a values file. */
export async function readSettingsFile(workspace: Workspace, path: string): Promise<JsonRecord> {
  const file = workspace.label(path);
  const text = await readNamedFile(workspace, path);
  try {
    return [...splitDocuments(text)].map((piece) => parseDocument(piece, file, true).value).find(isRecord) ?? {};
  } catch (error) {
    throw error instanceof UserError
      ? new UserError(`Cannot read ${file}:${error.source?.line ?? 1}. ${error.message}`, error.source)
      : error;
  }
}

/** The text of a file that a renderer needs. Without it nothing can be rendered, so a failure is an error and no finding. */
export async function readNamedFile(workspace: Workspace, path: string): Promise<string> {
  workspace.realPath(path);
  try {
    return await workspace.readText(path);
  } catch (error) {
    throw error instanceof UserError ? new UserError(`${workspace.label(path)}: ${error.message}`) : error;
  }
}
