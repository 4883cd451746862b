import { readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { Limit } from '../files/limits.js';
import type { Workspace } from '../files/workspace.js';
import { readChartFolder } from './files.js';

/** What a search of a chart's text suggests. A false positive costs only time. */
interface ChartFeatures {
  usesLookup: boolean;
  usesRandom: boolean;
  hasSecret: boolean;
}

/** The functions of Sprig whose result is random. */
const RANDOM =
  /\b(rand(Alpha|Ascii|Numeric|Bytes|Int)\w*|uuidv4|shuffle|gen(PrivateKey|CA|SelfSignedCert|SignedCert)\w*|htpasswd|bcrypt|encryptAES)\b/;

/** A file's text, unpacked if it is an archive. Undefined when it is too large or too nested to search. */
function searchableText(workspace: Workspace, path: string): string | undefined {
  if (workspace.access(path, () => statSync(path)).size > Limit.fileBytes) return undefined;
  const bytes = workspace.access(path, () => readFileSync(path));
  if (!path.endsWith('.tgz')) return bytes.toString('latin1');
  try {
    const archive = gunzipSync(bytes, { maxOutputLength: Limit.fileBytes }).toString('latin1');
    return archive.includes('.tgz\0') ? undefined : archive;
  } catch {
    return undefined;
  }
}

export function scanChart(workspace: Workspace, folder: string, valuesTexts: string[]): ChartFeatures {
  const isText = (path: string): boolean =>
    !/[\\/](\.git|crds)[\\/]/.test(path.slice(folder.length)) && !/\.md$|^NOTES\.txt$/.test(basename(path));
  const found = { usesLookup: false, usesRandom: false, hasSecret: false };
  const search = (text: string | undefined): void => {
    found.usesLookup ||= text === undefined || /\blookup\b/.test(text);
    found.usesRandom ||= text === undefined || RANDOM.test(text);
    found.hasSecret ||= text === undefined || /\bSecret\b/.test(text);
  };
  valuesTexts.forEach(search);
  for (const file of [...readChartFolder(workspace, folder).keys()].map((path) => join(folder, path)).filter(isText))
    search(searchableText(workspace, file));
  return found;
}
