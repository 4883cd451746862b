import { closest, distance } from 'fastest-levenshtein';

/** What is left of a name once letter case, hyphens and underscores are ignored. */
export function normalName(name: string): string {
  return name.toLowerCase().replace(/[-_]/g, '');
}

/** ` Did you mean NAME?` for the name that was probably meant, or nothing. */
export function suggestion(typed: string, names: readonly string[]): string {
  const normal = normalName(typed);
  if (normal === 'dryrun') return ' For a dry run, use the command plan.';
  if (names.length === 0) return '';
  const normalNames = names.map(normalName);
  const nearest = closest(normal, normalNames);
  const isTypo = distance(normal, nearest) <= Math.min(normal.length - 2, Math.max(2, normal.length / 4));
  const index =
    isTypo || nearest === normal
      ? normalNames.indexOf(nearest)
      : normalNames.findIndex((name) => normal.length >= 3 && name.startsWith(normal));
  return index < 0 ? '' : ` Did you mean ${names[index]}?`;
}
