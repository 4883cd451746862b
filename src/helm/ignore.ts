// `.helmignore`, which is not quite `.gitignore`: https://github.com/helm/helm/blob/main/pkg/ignore/rules.go
import { posix } from 'node:path';

export const IGNORE_FILE = '.helmignore';

type IsIgnored = (path: string, isFolder: boolean) => boolean;

/** A pattern of Go's `filepath.Match`. One that is malformed matches nothing here, and Helm then refuses it. */
function matcherOf(pattern: string): (path: string) => boolean {
  const source = pattern.replace(/\*+|\?|\[(?:\\.|[^\]\\])+\]|\\?[^]/g, (token) => {
    if (token.startsWith('*')) return '[^/]*';
    if (token === '?') return '[^/]';
    return token.length > 2 ? token : token.slice(-1).replace(/\W/, '\\$&');
  });
  try {
    const expression = new RegExp(`^${source}$`);
    return (path) => expression.test(path);
  } catch {
    return () => false;
  }
}

function ruleOf(line: string): IsIgnored {
  const isNegated = line.startsWith('!');
  const pattern = line.replace(/^!/, '').replace(/\/$/, '');
  const matches = matcherOf(pattern.replace(/^\//, ''));
  // A rule with "!" takes nothing back. It ignores all that it does not match.
  return (path, isFolder) =>
    isNegated !== ((isFolder || !line.endsWith('/')) && matches(pattern.includes('/') ? path : posix.basename(path)));
}

/** Tells from a path in the chart whether Helm leaves it out. */
export function parseIgnoreRules(text: string): IsIgnored {
  const lines = text.split('\n').map((line) => line.trim());
  const rules = lines.filter((line) => line !== '' && !line.startsWith('#')).map(ruleOf);
  return (path, isFolder) => rules.some((rule) => rule(path, isFolder));
}
