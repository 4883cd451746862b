import { UserError } from '../../model/errors.js';
import { textAt } from '../../model/json.js';
import type { Source } from '../../model/manifest.js';
import type { Draft, Reading } from '../draft.js';
import { exists } from '../files/pattern.js';
import type { Loading } from '../options.js';
import type { Kustomization } from './kustomization.js';
import { MissingProgram, ProgramFailure, runProgram, withoutQuotedInput } from './program.js';
import { readNamedFile } from './settings-file.js';

/** The folder is an absolute path, so it cannot be taken for a flag. */
async function build({ place, file }: Kustomization, { host, signal, workspace }: Loading): Promise<string> {
  for (const [program, command] of [
    ['kustomize', 'build'],
    ['kubectl', 'kustomize'],
  ] as const) {
    try {
      return await runProgram(program, [command, place.real], host.env, signal);
    } catch (error) {
      if (!(error instanceof MissingProgram)) throw error;
    }
  }
  throw new UserError(
    `${workspace.label(file)} needs kustomize or kubectl, and neither is on the PATH. Install one of them.`,
  );
}

async function readFiles(files: Iterable<string>, { reader, workspace }: Loading): Promise<Reading[]> {
  const readings: Reading[] = [];
  for (const file of files)
    readings.push(await reader.read(workspace.label(file), () => readNamedFile(workspace, file)));
  return readings;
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
  complaint: string,
  originals: Reading[],
  kustomization: Kustomization,
  loading: Loading,
): Promise<UserError> {
  const { redactor, workspace } = loading;
  await readFiles([...kustomization.patchFiles].filter(exists), loading);
  const envFiles = await Promise.all(
    [...kustomization.secretFiles].map((file) => readNamedFile(workspace, file).catch(() => '')),
  );
  for (const line of [...kustomization.secretLiterals, ...envFiles.flatMap((text) => text.split(/\r?\n/))]) {
    redactor.add(line.slice(line.indexOf('=') + 1).replace(/^["']|["']$/g, ''));
  }
  const opening = `Kustomize cannot build ${workspace.label(kustomization.place.path)}`;
  const [broken] = originals.flatMap(({ findings }) => findings);
  if (broken && /yaml|json/i.test(complaint) && complaint.includes(broken.source.file.replace(/.*\//, ''))) {
    return new UserError(
      `${opening}: see ${broken.source.file}:${broken.source.line}. ${broken.message}`,
      broken.source,
    );
  }
  const advice = complaint.includes('--enable-helm')
    ? 'For `helmCharts`, run `kustomize build --enable-helm` in an earlier step and deploy its output.'
    : 'Run `kustomize build` on that folder to see it in full.';
  const cause = withoutQuotedInput(redactor.clean(complaint.replace(/^# Warning.*\n/gm, '')));
  return new UserError(`${opening}: ${cause}\n${advice}`, { file: workspace.label(kustomization.file), line: 1 });
}

/** The source files are read while Kustomize runs, to learn their Secrets and where each object is written. */
export async function renderKustomization(kustomization: Kustomization, loading: Loading): Promise<Reading> {
  const source = { file: loading.workspace.label(kustomization.file), line: 1 };
  if (kustomization.isComponent) {
    loading.warn({
      message: `${source.file} is a Component that no kustomization uses, so it is not deployed.`,
      source,
    });
    return { drafts: [], findings: [] };
  }
  const [output, originals] = await Promise.all([
    build(kustomization, loading).catch((error: unknown) => {
      if (error instanceof ProgramFailure) return error;
      throw error;
    }),
    readFiles(kustomization.resourceFiles, loading),
  ]);
  if (output instanceof ProgramFailure) throw await explainFailure(output.message, originals, kustomization, loading);
  const { drafts, findings } = await loading.reader.read(source.file, () => output);
  const originOf = originFinder(originals.flatMap((reading) => reading.drafts));
  return {
    drafts: drafts.map((draft) => ({ value: draft.value, source: originOf(draft) ?? source })),
    findings: findings.map(({ message }) => ({ message, source })),
  };
}
