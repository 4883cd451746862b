import { resolve } from 'node:path';
import { UserError } from '../model/errors.js';
import type { Reading } from './draft.js';
import { findInputs } from './files/find.js';
import { textOf } from './files/workspace.js';
import type { Loading } from './options.js';

function readPlain(file: string, load: () => string | Promise<string>, { reader, warn }: Loading): Promise<Reading> {
  return reader.read(file, async () => {
    const text = await load();
    // A step that failed to write its output leaves such a file, and what it held would be pruned.
    if (text.trim() === '') warn({ message: `${file} is empty.`, source: { file, line: 1 } });
    return text;
  });
}

async function readStandardInput(loading: Loading): Promise<Reading> {
  const { host } = loading;
  if (!host.readStandardInput)
    throw new UserError('`manifests` has "-", but only the command line reads standard input.');
  const bytes = await host.readStandardInput();
  return readPlain('(standard input)', () => textOf(bytes), loading);
}

/** Finds, renders and parses everything that `manifests` names. */
export async function readInputs(loading: Loading): Promise<Reading[]> {
  const { workspace, entries, settings, warn } = loading;
  const valuesFiles = settings.helmValues.map((file) => resolve(workspace.root, file));
  const found = await findInputs(workspace, entries, warn);
  const inputs = found.filter((input) => input.type !== 'file' || !valuesFiles.includes(input.place.path));
  if (
    valuesFiles.length > 0 &&
    entries.length > 0 &&
    !inputs.some(({ type }) => type === 'chart' || type === 'registry')
  ) {
    warn({ message: '`helm-values` has no effect, as `manifests` names no chart.' });
  }

  const allPlain = inputs.every(({ type }) => type === 'file' || type === 'standard-input');
  const rendered = allPlain ? undefined : await (await import('./render/render.js')).renderAll(inputs, loading);
  const readings: Reading[] = [];
  for (const input of inputs) {
    const reading = rendered?.get(input);
    if (reading) readings.push(reading);
    else if (input.type !== 'file') readings.push(await readStandardInput(loading));
    else
      readings.push(
        await readPlain(workspace.label(input.place.path), () => workspace.readText(input.place.path), loading),
      );
  }
  return readings;
}
