import { basename, dirname, join } from 'node:path';
import { UserError } from '../../model/errors.js';
import type { Notice } from '../../model/events.js';
import { exists, patternOf, type Pattern } from './pattern.js';
import { placeAt, walk, type Place } from './walk.js';
import { isWithin, pathFrom, type Workspace } from './workspace.js';

export type Input =
  | { type: 'file' | 'kustomization' | 'chart'; place: Place }
  | { type: 'registry'; reference: string }
  | { type: 'standard-input' };

type LocalInput = Extract<Input, { place: Place }>;

const KUSTOMIZATION_FILES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];
export const CHART_FILE = 'Chart.yaml';

export function kustomizationFileIn(folder: string): string | undefined {
  return KUSTOMIZATION_FILES.map((name) => join(folder, name)).find(exists);
}

function isMarker(path: string): boolean {
  return [...KUSTOMIZATION_FILES, CHART_FILE].includes(basename(path));
}

function isManifestFile(path: string): boolean {
  return /\.(ya?ml|json)$/i.test(path) || isMarker(path);
}

function isHidden(path: string): boolean {
  return basename(path).startsWith('.');
}

/** What a place is to be read as, or undefined for a plain folder. Naming a kustomization's file names its folder. */
function inputAt(workspace: Workspace, place: Place): LocalInput | undefined {
  if (!place.isFolder)
    return isMarker(place.path) ? inputAt(workspace, placeAt(workspace, dirname(place.path))) : { type: 'file', place };
  if (kustomizationFileIn(place.path)) return { type: 'kustomization', place };
  return exists(join(place.path, CHART_FILE)) ? { type: 'chart', place } : undefined;
}

function inputsUnder(workspace: Workspace, top: Place, isExcluded: (path: string) => boolean): LocalInput[] {
  const own = inputAt(workspace, top);
  if (own) return [own];
  const inputs: LocalInput[] = [];
  walk(workspace, top, {
    wants: (path, isFolder) => !isHidden(path) && (isFolder || isManifestFile(path)) && !isExcluded(path),
    visit(place) {
      const input = inputAt(workspace, place);
      if (input) inputs.push(input);
      return !input;
    },
  });
  return inputs;
}

function placesMatching(
  workspace: Workspace,
  { base, glob, matches }: Pattern,
  isExcluded: (path: string) => boolean,
): Place[] {
  if (!exists(base)) return [];
  const top = placeAt(workspace, base);
  if (!glob) return [top];
  if (!top.isFolder) return [];
  const places: Place[] = [];
  const mayHoldMatch = (folder: string): boolean => pathFrom(base, folder).split('/').length < glob.depth;
  walk(workspace, top, {
    wants: (path, isFolder) =>
      (glob.namesHidden || !isHidden(path)) &&
      (isFolder ? matches(path) || mayHoldMatch(path) : isManifestFile(path) && matches(path)) &&
      !isExcluded(path),
    visit(place) {
      const isMatch = matches(place.path);
      if (isMatch) places.push(place);
      return !isMatch;
    },
  });
  return places;
}

function isInside(inner: Place, outer: Place): boolean {
  return inner !== outer && (isWithin(outer.real, inner.real) || isWithin(outer.path, inner.path));
}

/** What the entries of `manifests` name, in their order, and each thing once. */
export async function findInputs(
  workspace: Workspace,
  entries: string[],
  warn: (problem: Notice) => void,
): Promise<Input[]> {
  const exclusions = await Promise.all(
    entries.filter((entry) => entry.startsWith('!')).map((entry) => patternOf(workspace.root, entry.slice(1))),
  );
  const isExcluded = (path: string): boolean =>
    exclusions.length > 0 &&
    (exclusions.some(({ matches }) => matches(path)) || (dirname(path) !== path && isExcluded(dirname(path))));

  const found = new Map<string, Input>();
  const namedFiles = new Set<string>();
  for (const entry of entries) {
    if (entry.startsWith('!')) continue;
    if (entry === '-') found.set(entry, { type: 'standard-input' });
    else if (entry.startsWith('oci://')) found.set(entry, { type: 'registry', reference: entry });
    else if (/^https?:\/\//.test(entry))
      throw new UserError('`manifests` cannot hold a URL. Download the file in an earlier step.');
    else {
      const pattern = await patternOf(workspace.root, entry);
      const places = placesMatching(workspace, pattern, isExcluded);
      if (places.length === 0)
        throw new UserError(`\`manifests\` has "${entry}", which matches no file or folder in ${workspace.root}.`);
      const inputs = places
        .filter(({ path }) => !isExcluded(path))
        .flatMap((place) => inputsUnder(workspace, place, isExcluded));
      if (inputs.length === 0)
        warn({ message: `\`manifests\` has "${entry}", which leaves no YAML or JSON file to read.` });
      if (!pattern.glob) namedFiles.add(pattern.base);
      for (const input of inputs) if (!found.has(input.place.real)) found.set(input.place.real, input);
    }
  }

  const rendered = [...found.values()].filter(
    (input): input is LocalInput => 'place' in input && input.type !== 'file',
  );
  return [...found.values()].filter((input) => {
    if (input.type !== 'file' && input.type !== 'chart') return true;
    const holder = rendered.find(({ place }) => isInside(input.place, place));
    if (holder && namedFiles.has(input.place.path)) {
      warn({
        message: `${workspace.label(input.place.path)} is not read by itself, as it is inside the ${holder.type} ${workspace.label(holder.place.path)}.`,
      });
    }
    return !holder;
  });
}
