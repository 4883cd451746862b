import { resolve } from 'node:path';
import { Limit } from '../files/limits.js';
import type { Draft, Parsed } from '../files/read.js';
import { readNamedFile, readSettingsFile, withoutQuotedInput, type RenderContext } from '../files/renderer.js';
import { exists, locate, type Location, type Workspace } from '../files/workspace.js';
import { isNotInstalled, ProgramError, runProgram } from '../model/child-process.js';
import { UserError } from '../model/errors.js';
import { isRecord, listAt, textAt, type JsonRecord } from '../model/json.js';
import { formatSource, type Source } from '../model/manifest.js';
import { kustomizationFileIn } from './find.js';

/** The fields of a kustomization that may name another one. */
const REFERRING_FIELDS = ['resources', 'bases', 'components', 'generators', 'transformers', 'validators'];

/** What a kustomization refers to in the workspace, through all its bases. */
interface Kustomization {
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
      const path = resolve(folder, reference);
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

/** The folder is an absolute path, so it cannot be taken for a flag. */
async function build({ location, file }: Kustomization, { host, signal, workspace }: RenderContext): Promise<string> {
  for (const [program, command] of Object.entries({ kustomize: 'build', kubectl: 'kustomize' })) {
    try {
      return await runProgram(program, [command, location.real], { env: host.env, signal, maxBuffer: Limit.fileBytes });
    } catch (error) {
      if (!isNotInstalled(error)) throw error;
    }
  }
  throw new UserError(
    `${workspace.label(file)} needs kustomize or kubectl, and neither is on the PATH. Install one of them.`,
  );
}

async function readFiles(files: Iterable<string>, { reader, workspace }: RenderContext): Promise<Parsed[]> {
  const parsed: Parsed[] = [];
  for (const file of files) parsed.push(await reader.read(workspace.label(file), () => readNamedFile(workspace, file)));
  return parsed;
}

/** Kustomize adds prefixes and suffixes to names, so the origin is the one object of that kind with the longest name that fits. */
function originFinder(originals: Draft[]): (rendered: Draft) => Source | undefined {
  const nameOf = ({ value }: Draft): string => textAt(value, 'metadata', 'name') ?? '';
  const keyOf = (draft: Draft, name: string): string => `${textAt(draft.value, 'kind')}/${name}`;
  const byKey = new Map<string, Source | undefined>();
  for (const draft of originals)
    byKey.set(keyOf(draft, nameOf(draft)), byKey.has(keyOf(draft, nameOf(draft))) ? undefined : draft.source);
  const lengths = [...new Set(originals.map((draft) => nameOf(draft).length))].filter(Boolean).sort((a, b) => b - a);
  return (rendered) => {
    const name = nameOf(rendered);
    for (const length of lengths) {
      for (let start = 0; start + length <= name.length; start++) {
        const key = keyOf(rendered, name.slice(start, start + length));
        if (byKey.has(key)) return byKey.get(key);
      }
    }
    return undefined;
  };
}

async function explainFailure(
  stderr: string,
  originals: Parsed[],
  kustomization: Kustomization,
  context: RenderContext,
): Promise<UserError> {
  const { redactor, workspace } = context;
  await readFiles([...kustomization.patchFiles].filter(exists), context);
  const envFiles = await Promise.all(
    [...kustomization.secretFiles].map((file) => readNamedFile(workspace, file).catch(() => '')),
  );
  for (const line of [...kustomization.secretLiterals, ...envFiles.flatMap((text) => text.split(/\r?\n/))]) {
    redactor.add(line.slice(line.indexOf('=') + 1).replace(/^["']|["']$/g, ''));
  }
  const opening = `Kustomize cannot build ${workspace.label(kustomization.location.path)}`;
  const [broken] = originals.flatMap(({ errors }) => errors);
  if (broken && /yaml|json/i.test(stderr) && stderr.includes(broken.source.file.replace(/.*\//, ''))) {
    return new UserError(`${opening}: see ${formatSource(broken.source)}. ${broken.message}`, broken.source);
  }
  const advice = stderr.includes('--enable-helm')
    ? 'For `helmCharts`, run `kustomize build --enable-helm` in an earlier step and deploy its output.'
    : 'Run `kustomize build` on that folder to see it in full.';
  const cause = withoutQuotedInput(redactor.clean(stderr.replace(/^# Warning.*\n/gm, '')));
  return new UserError(`${opening}: ${cause}\n${advice}`, { file: workspace.label(kustomization.file), line: 1 });
}

/** The source files are read while Kustomize runs, to learn their Secrets and where each object is written. */
export async function renderKustomization(kustomization: Kustomization, context: RenderContext): Promise<Parsed> {
  const source = { file: context.workspace.label(kustomization.file), line: 1 };
  if (kustomization.isComponent) {
    const message = `${source.file} is a Component that no kustomization uses, so it is not deployed.`;
    context.warn({ message, source });
    return { drafts: [], errors: [] };
  }
  const [output, originals] = await Promise.all([
    build(kustomization, context).catch((error: unknown) => {
      if (error instanceof ProgramError) return error;
      throw error;
    }),
    readFiles(kustomization.resourceFiles, context),
  ]);
  if (output instanceof ProgramError) throw await explainFailure(output.message, originals, kustomization, context);
  const { drafts, errors } = await context.reader.read(source.file, () => output);
  const originOf = originFinder(originals.flatMap((parsed) => parsed.drafts));
  return {
    drafts: drafts.map((draft) => ({ value: draft.value, source: originOf(draft) ?? source })),
    errors: errors.map(({ message }) => ({ message, source })),
  };
}
