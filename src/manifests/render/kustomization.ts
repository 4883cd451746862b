import { dirname, resolve } from 'node:path';
import { readSettingsFile } from '../../files/renderer.js';
import { exists, locate, type Location, type Workspace } from '../../files/workspace.js';
import { UserError } from '../../model/errors.js';
import { isRecord, listAt, textAt, type JsonRecord } from '../../model/json.js';
import { kustomizationFileIn } from '../find.js';

/** The fields of a kustomization that may name another one. */
const REFERRING_FIELDS = ['resources', 'bases', 'components', 'generators', 'transformers', 'validators'];

/** What a kustomization refers to in the workspace, through all its bases. */
export interface Kustomization {
  location: Location;
  file: string;
  isComponent: boolean;
  /** The real paths of its bases and components. */
  bases: Set<string>;
  resourceFiles: Set<string>;
  /** Files and literals that may hold a Secret's values. */
  patchFiles: Set<string>;
  secretFiles: Set<string>;
  secretLiterals: string[];
}

function textsAt(root: unknown, field: string): string[] {
  return listAt(root, field).filter((item) => typeof item === 'string');
}

function collectSecretSources(content: JsonRecord, folder: string, found: Kustomization): void {
  for (const generator of listAt(content, 'secretGenerator').filter(isRecord)) {
    found.secretLiterals.push(...textsAt(generator, 'literals'));
    for (const file of textsAt(generator, 'envs')) found.secretFiles.add(resolve(folder, file));
  }
  const patches = [
    ...textsAt(content, 'patchesStrategicMerge'),
    ...listAt(content, 'patches').map((patch) => textAt(patch, 'path')),
  ];
  for (const file of patches) if (file) found.patchFiles.add(resolve(folder, file));
}

/**
 * Follows the references between kustomizations. Kustomize keeps each one's files inside its own folder,
 * links included, so only a base can lead out of the workspace.
 */
export async function scanKustomization(workspace: Workspace, location: Location): Promise<Kustomization> {
  const found: Kustomization = {
    location,
    file: kustomizationFileIn(location.path) ?? location.path,
    isComponent: false,
    bases: new Set(),
    resourceFiles: new Set(),
    patchFiles: new Set(),
    secretFiles: new Set(),
    secretLiterals: [],
  };
  const folders = new Set([location.real]);
  for (const folder of folders) {
    const file = kustomizationFileIn(folder);
    if (!file) continue;
    const content = await readSettingsFile(workspace, file);
    if (folder === location.real) found.isComponent = content.kind === 'Component';
    collectSecretSources(content, folder, found);
    // Kustomize matches the names of fields in any letter case, by Unicode's rules.
    const fields = Object.keys(content).filter((key) => REFERRING_FIELDS.includes(key.toUpperCase().toLowerCase()));
    for (const reference of fields.flatMap((field) => textsAt(content, field))) {
      if (/^(git::)?file:/i.test(reference) && workspace.confines(file)) {
        throw new UserError(`${workspace.label(file)} refers to a file: URL. Use a path inside the workspace.`);
      }
      // A path that does not exist is remote, or a mistake that Kustomize reports.
      const path = resolve(dirname(file), reference);
      if (!exists(path)) continue;
      const { real, isFolder } = locate(workspace, workspace.realPath(path, file));
      (isFolder ? found.bases : found.resourceFiles).add(real);
      if (isFolder) folders.add(real);
    }
  }
  if (found.bases.has(location.real))
    throw new UserError(`${workspace.label(found.file)} is its own base, which makes a loop.`);
  return found;
}
