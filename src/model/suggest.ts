import { closest, distance } from 'fastest-levenshtein';

/** What is left of a name once letter case, hyphens and underscores are ignored. */
export function essenceOf(name: string): string {
  return name.toLowerCase().replace(/[-_]/g, '');
}

/** ` Did you mean NAME?` for the name that was probably meant, or nothing. */
export function suggestion(typed: string, names: readonly string[]): string {
  const essence = essenceOf(typed);
  if (essence === 'dryrun') return ' For a dry run, use the command plan.';
  if (names.length === 0) return '';
  const essences = names.map(essenceOf);
  const nearest = closest(essence, essences);
  const isTypo = distance(essence, nearest) <= Math.min(essence.length - 2, Math.max(2, essence.length / 4));
  const index =
    isTypo || nearest === essence
      ? essences.indexOf(nearest)
      : essences.findIndex((name) => essence.length >= 3 && name.startsWith(essence));
  return index < 0 ? '' : ` Did you mean ${names[index]}?`;
}
