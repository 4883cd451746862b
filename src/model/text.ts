import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { closest, distance } from 'fastest-levenshtein';
import { UserError } from './errors.js';

/** Text as editors save it: UTF-8, or UTF-16 with a byte-order mark. The mark is dropped. */
export function decodeText(bytes: Uint8Array): string {
  try {
    return new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new UserError('The file is neither valid UTF-8 nor UTF-16 with a byte-order mark. Save it as UTF-8.');
  }
}

/** `1 object`, `2 objects`. */
export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** `a, b, c and 4 more`. */
export function listed(items: readonly string[], most = 3): string {
  const shown = items.length > most + 1 ? [...items.slice(0, most), `${items.length - most} more`] : items;
  return shown.length > 1 ? `${shown.slice(0, -1).join(', ')} and ${shown.at(-1)}` : (shown[0] ?? '');
}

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
