import { resolve } from 'node:path';
import type { Parsed } from '../files/read.js';
import { textOf } from '../files/workspace.js';
import { UserError } from '../model/errors.js';
import { findInputs, type ManifestInput } from './find.js';
import type { LoadContext } from './options.js';

function readPlain(file: string, load: () => string | Promise<string>, { reader, warn }: LoadContext): Promise<Parsed> {
  return reader.read(file, async () => {
    const text = await load();
    // A step that failed to write its output leaves such a file, and what it held would be pruned.
    if (text.trim() === '') warn({ message: `${file} is empty.`, source: { file, line: 1 } });
    return text;
  });
}

async function readInput(input: ManifestInput, context: LoadContext): Promise<Parsed> {
  const { workspace, host } = context;
  if (input.type === 'file') {
    const { path } = input.location;
    return readPlain(workspace.label(path), () => workspace.readText(path), context);
  }
  const bytes = await host.readStandardInput?.();
  if (!bytes) throw new UserError('`manifests` has "-", but only the command line reads standard input.');
  return readPlain('(standard input)', () => textOf(bytes), context);
}

/** Finds, renders and parses everything that `manifests` names. */
export async function readInputs(context: LoadContext): Promise<Parsed[]> {
  const { workspace, entries, settings, warn } = context;
  const valuesFiles = settings.helmValues.map((file) => resolve(workspace.root, file));
  const found = await findInputs(workspace, entries, warn);
  const inputs = found.filter((input) => input.type !== 'file' || !valuesFiles.includes(input.location.path));
  const hasChart = inputs.some(({ type }) => type === 'chart' || type === 'registry');
  if (valuesFiles.length > 0 && entries.length > 0 && !hasChart) {
    warn({ message: '`helm-values` has no effect, as `manifests` names no chart.' });
  }

  const allPlain = inputs.every(({ type }) => type === 'file' || type === 'standard-input');
  const rendered = allPlain ? undefined : await (await import('./render/render.js')).renderAll(inputs, context);
  const files: Parsed[] = [];
  for (const input of inputs) files.push(rendered?.get(input) ?? (await readInput(input, context)));
  return files;
}
