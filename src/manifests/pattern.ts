import { resolve } from 'node:path';
import { exists, isWithin, pathFrom } from '../files/workspace.js';

/** An entry of `manifests`: a path, or a glob under a path. */
export interface Pattern {
  base: string;
  glob?: {
    /** How many levels under `base` a match can be. */
    depth: number;
    namesHidden: boolean;
  };
  matches: (path: string) => boolean;
}

export async function patternOf(root: string, entry: string): Promise<Pattern> {
  const path = resolve(root, entry);
  // A file may well be called `[id].yaml`.
  if (!/[*?[{(]/.test(entry) || exists(path)) return { base: path, matches: (other) => other === path };
  const { default: picomatch } = await import('picomatch');
  const scanned = picomatch.scan(entry.replace(/\/+$/, ''), { unescape: true });
  const base = resolve(root, scanned.base);
  const { glob } = scanned;
  if (!glob) return { base, matches: (other) => other === base };
  const isMatch = picomatch(glob);
  return {
    base,
    glob: { depth: glob.includes('**') ? Infinity : glob.split('/').length, namesHidden: /(^|[/{,])\./.test(glob) },
    matches(other) {
      const relative = isWithin(base, other) ? pathFrom(base, other) : '';
      return isMatch(relative) || isMatch(relative.replace(/\.\w+$/, (extension) => extension.toLowerCase()));
    },
  };
}
