import path from 'node:path';
import { UserError } from '../../model/errors.js';
import { textAt } from '../../model/json.js';
import { fromBase64, readText, type Entry } from './context.js';

const BEGIN = '-----BEGIN ';

/** A value that is PEM, or PEM in base64. */
export function inlinePem(value: string): string | undefined {
  return [value, fromBase64(value)].find((text) => text?.includes(BEGIN));
}

/** What an entry holds in `FIELD-data`, or else in the file that `FIELD` names. */
export function pemOf({ fields, folder, origin }: Entry, field: string): string | undefined {
  const data = textAt(fields, `${field}-data`);
  const file = textAt(fields, field);
  if (!data && !file) return undefined;
  const pem = inlinePem(data || readText(path.resolve(folder, file ?? ''), `the ${field} of the ${origin}`));
  if (!pem) throw new UserError(`The ${field}${data ? '-data' : ''} of the ${origin} is not in PEM format.`);
  return pem;
}
