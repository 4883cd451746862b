import { resolve } from 'node:path';
import type { Parsed } from '../files/read.js';
import type { Location } from '../files/walk.js';
import { textOf } from '../files/workspace.js';
import { UserError } from '../model/errors.js';
import { findInputs } from './find.js';
import type { LoadContext } from './options.js';

function readPlain(file: string, load: () => string | Promise<string>, { reader, warn }: LoadContext): Promise<Parsed> {
  return reader.read(file, async () => {
    const text = await load();
    // A step that failed to write its output leaves such a file, and what it held would be pruned.
    if (text.trim() === '') warn({ message: `${file} is empty.`, source: { file, line: 1 } });
    return text;
  });
}

function readFile({ path }: Location, context: LoadContext): Promise<Parsed> {
  return readPlain(context.workspace.label(path), () => context.workspace.readText(path), context);
}

async function readStandardInput(context: LoadContext): Promise<Parsed> {
  const { host } = context;
  if (!host.readStandardInput)
    throw new UserError('`manifests` has "-", but only the command line reads standard input.');
  const bytes = await host.readStandardInput();
  return readPlain('(standard input)', () => textOf(bytes), context);
}

/** Finds, renders and parses everything that `manifests` names. */
export async function readInputs(context: LoadContext): Promise<Parsed[]> {
  const { workspace, entries, settings, warn } = context;
  const valuesFiles = settings.helmValues.map((file) => resolve(workspace.root, file));
  const found = await findInputs(workspace, entries, warn);
  const inputs = found.filter((input) => input.type !== 'file' || !valuesFiles.includes(input.location.path));
  if (
    valuesFiles.length > 0 &&
    entries.length > 0 &&
    !inputs.some(({ type }) => type === 'chart' || type === 'registry')
  ) {
    warn({ message: '`helm-values` has no effect, as `manifests` names no chart.' });
  }

  const allPlain = inputs.every(({ type }) => type === 'file' || type === 'standard-input');
  const rendered = allPlain ? undefined : await (await import('./render/render.js')).renderAll(inputs, context);
  const files: Parsed[] = [];
  for (const input of inputs) {
    const parsed = rendered?.get(input);
    files.push(
      parsed ?? (await (input.type === 'file' ? readFile(input.location, context) : readStandardInput(context))),
    );
  }
  return files;
}
