import { readFileSync, statSync } from 'node:fs';
import { basename } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { placeAt, walk } from '../files/walk.js';
import type { Workspace } from '../files/workspace.js';
import { Limit } from '../limits.js';

/** What the text of a chart says that it may do. A false yes costs only time. */
export interface Habits {
  looksUp: boolean;
  invents: boolean;
  hasSecret: boolean;
}

const EVERYTHING: Habits = { looksUp: true, invents: true, hasSecret: true };

/** The functions of Sprig whose result is random. */
const RANDOM =
  /\b(rand(Alpha|Ascii|Numeric|Bytes|Int)\w*|uuidv4|shuffle|gen(PrivateKey|CA|SelfSignedCert|SignedCert)\w*|htpasswd|bcrypt|encryptAES)\b/;

function habitsIn(text: string): Habits {
  return { looksUp: /\blookup\b/.test(text), invents: RANDOM.test(text), hasSecret: /\bSecret\b/.test(text) };
}

function habitsOfFile(workspace: Workspace, path: string): Habits {
  if (workspace.explaining(path, () => statSync(path)).size > Limit.fileBytes) return EVERYTHING;
  const bytes = workspace.explaining(path, () => readFileSync(path));
  if (!path.endsWith('.tgz')) return habitsIn(bytes.toString('latin1'));
  try {
    const archive = gunzipSync(bytes, { maxOutputLength: Limit.fileBytes }).toString('latin1');
    return archive.includes('.tgz\0') ? EVERYTHING : habitsIn(archive);
  } catch {
    return EVERYTHING;
  }
}

/** Every file of a chart. Helm follows links, so this is also where one that leads out of the workspace is refused. */
export function filesOfChart(workspace: Workspace, folder: string): string[] {
  const files: string[] = [];
  walk(workspace, placeAt(workspace, folder), {
    wants: () => true,
    visit({ path, isFolder }) {
      if (!isFolder) files.push(path);
      return true;
    },
  });
  return files;
}

export function habitsOfChart(workspace: Workspace, folder: string, valuesTexts: string[]): Habits {
  const isText = (path: string): boolean =>
    !/[\\/](\.git|crds)[\\/]/.test(path.slice(folder.length)) && !/\.md$|^NOTES\.txt$/.test(basename(path));
  const all = [
    ...valuesTexts.map(habitsIn),
    ...filesOfChart(workspace, folder)
      .filter(isText)
      .map((file) => habitsOfFile(workspace, file)),
  ];
  return {
    looksUp: all.some((one) => one.looksUp),
    invents: all.some((one) => one.invents),
    hasSecret: all.some((one) => one.hasSecret),
  };
}
