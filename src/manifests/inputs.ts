import { resolve } from 'node:path';
import { UserError } from '../model/errors.js';
import { listed } from '../model/words.js';
import type { Reading } from './draft.js';
import { findInputs, type Input } from './files/find.js';
import { textOf } from './files/workspace.js';
import type { Loading } from './options.js';

async function readPlain(input: Input, { workspace, reader, host }: Loading): Promise<Reading> {
  if (input.type === 'file')
    return reader.read(workspace.label(input.place.path), () => workspace.readText(input.place.path));
  if (!host.readStandardInput)
    throw new UserError('`manifests` has "-", but only the command line reads standard input.');
  const bytes = await host.readStandardInput();
  return reader.read('(standard input)', () => textOf(bytes));
}

/** Finds, renders and parses everything that `manifests` names. */
export async function readInputs(loading: Loading): Promise<Reading[]> {
  const { workspace, entries, settings, warn } = loading;
  const valuesFiles = settings.helmValues.map((file) => resolve(workspace.root, file));
  const inputs = (await findInputs(workspace, entries, warn)).filter(
    (input) => input.type !== 'file' || !valuesFiles.includes(input.place.path),
  );
  const readings: Reading[] = [];
  for (const input of inputs) readings.push(await readPlain(input, loading));
  return readings;
}
