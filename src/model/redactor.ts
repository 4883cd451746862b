import { createHash } from 'node:crypto';
import { mapChildren, unicodeEscape } from './json.js';
import { isSecret, type KubeObject } from './object.js';

export const HIDDEN = '***';

/** From this length on a value is hidden even inside a longer word. */
const DISTINCTIVE = 6;
/** Below this length a value is too common to hide in kapply's own sentences: `1`, `yes`. */
export const TRIVIAL = 4;
const TRIVIAL_LENGTHS = [3, 2, 1];

const WORD_CHARACTER = /[\p{L}\p{N}]/u;
/** Such as `postgres` and the letter that follows it in `postgresql`. */
const START_OF_LONGER_WORD = /^[a-z]{1,11}$/;
const HASHES = ['sha1', 'sha256'];

/** In JSON and URLs, where Go escapes more than JavaScript, and between the single quotes of YAML and of Helm's errors. */
function escapedSpellingsOf(value: string): string[] {
  const [json, url] = [JSON.stringify(value).slice(1, -1), encodeURIComponent(value)];
  const percentEncoded = (character: string): string => `%${character.charCodeAt(0).toString(16).toUpperCase()}`;
  return [
    json,
    json.replace(/[<>&]/g, unicodeEscape),
    url,
    url.replace(/[!'()*]/g, percentEncoded).replaceAll('%20', '+'),
    value.replaceAll("'", "''"),
    json.replaceAll('\\"', '"').replaceAll("'", "\\'"),
  ];
}

/** The spellings in which a server, a pod or a chart may repeat a value. */
function spellingsOf(value: string): string[] {
  const bytes = Buffer.from(value);
  const base64 = bytes.toString('base64');
  const lines = value.split(/[\r\n]+/).map((line) => line.trim());
  return [
    value,
    ...(value.trim().includes('\n') ? lines.filter((line) => line.length >= DISTINCTIVE) : lines),
    ...escapedSpellingsOf(bytes.toString()),
    ...HASHES.map((algorithm) => createHash(algorithm).update(bytes).digest('hex')),
    base64,
    ...(value.length < TRIVIAL ? [] : [base64.replace(/=+$/, ''), bytes.toString('base64url'), bytes.toString('hex')]),
  ];
}

function scalarsIn(value: unknown): string[] {
  if (typeof value === 'object' && value !== null) return Object.values(value).flatMap(scalarsIn);
  return typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint' ? [`${value}`] : [];
}

/** Remembers every secret that a run meets, and masks them in text. */
export class Redactor {
  private readonly seen = new Set<string>();
  /** Values whose spellings are not computed yet. That waits until some text needs cleaning. */
  private unindexed: string[] = [];
  private readonly spellings = new Set<string>();
  /** The spellings' lengths, longest first, by their first characters, so that cleaning stays fast with many secrets. */
  private readonly lengthsByStart = new Map<string, number[]>();
  private readonly publicNames = new Set<string>();
  /** The disclosed names, each between hyphens, so that one search finds a whole name or any word of it. */
  private publicWords = '-true- -false-';

  /** Names that every report shows. To mask a value that equals one would garble the text, and give the value away. */
  disclose(objects: { namespace: string; name: string }[]): void {
    for (const name of objects.flatMap(({ namespace, name }) => [namespace, name])) {
      if (!this.publicNames.has(name)) this.publicWords += ` -${name}-`;
      this.publicNames.add(name);
    }
  }

  add(value: string): void {
    if (value.trim() === '' || this.seen.has(value)) return;
    this.seen.add(value);
    this.unindexed.push(value);
  }

  /** Learns each string and number in a JSON value. */
  addLeaves(value: unknown): void {
    for (const leaf of scalarsIn(value)) this.add(leaf);
  }

  /** Learns the values of a Secret, however malformed, and ignores other objects. */
  addSecret(object: KubeObject): void {
    if (!isSecret(object)) return;
    this.addLeaves([object.data, object.stringData]);
    for (const encoded of scalarsIn(object.data)) this.add(Buffer.from(encoded, 'base64').toString());
  }

  /** For any free text. */
  clean(text: string): string {
    return this.mask(text, false);
  }

  /** For text that may well echo a secret, such as a pod's log: even one character is hidden. */
  cleanEcho(text: string): string {
    return this.mask(text, true);
  }

  /** The pieces of the text that `cleanEcho` hides. */
  secretsIn(text: string): string[] {
    this.index();
    const found: string[] = [];
    for (let start = 0; start < text.length; start++) {
      const length = this.longestMatch(text, start, true);
      if (length > 0) found.push(text.slice(start, start + length));
    }
    return found;
  }

  /** Cleans every string in a JSON value, and hides a number that is a secret, which then becomes a string. */
  cleanValue<T>(value: T): T;
  cleanValue(value: unknown): unknown {
    if (typeof value === 'string') return this.clean(value);
    if (typeof value === 'bigint') return this.clean(String(value));
    if (typeof value === 'number')
      return String(value).length >= DISTINCTIVE && this.seen.has(`${value}`) ? HIDDEN : value;
    return mapChildren(value, (child) => this.cleanValue(child));
  }

  private mask(text: string, isEcho: boolean): string {
    if (this.seen.size === 0 || text.length < (isEcho ? 1 : TRIVIAL)) return text;
    this.index();
    let cleaned = '';
    let hiddenUntil = 0;
    for (let start = 0; start < text.length; start++) {
      const end = start + this.longestMatch(text, start, isEcho);
      if (end === start || end <= hiddenUntil) continue;
      // Secrets that overlap become one mask, so that no tail of either shows.
      if (start >= hiddenUntil) cleaned += text.slice(hiddenUntil, start) + HIDDEN;
      hiddenUntil = end;
    }
    return cleaned + text.slice(hiddenUntil);
  }

  private longestMatch(text: string, start: number, isEcho: boolean): number {
    const isSecretAt = (length: number): boolean => {
      const spelling = text.slice(start, start + length);
      if (spelling.length < length || !this.spellings.has(spelling)) return false;
      const next = text.charAt(start + length);
      if (length < DISTINCTIVE && WORD_CHARACTER.test(text.charAt(start - 1) + next)) return false;
      const isCoincidence = next !== '' && START_OF_LONGER_WORD.test(spelling + next);
      return isEcho || !(isCoincidence || this.publicWords.includes(`-${spelling}-`));
    };
    const long = this.lengthsByStart.get(text.slice(start, start + TRIVIAL))?.find(isSecretAt);
    return long ?? (isEcho ? TRIVIAL_LENGTHS.find(isSecretAt) : undefined) ?? 0;
  }

  private index(): void {
    for (const spelling of this.unindexed.flatMap(spellingsOf)) {
      this.spellings.add(spelling);
      if (spelling.length < TRIVIAL) continue;
      const start = spelling.slice(0, TRIVIAL);
      const lengths = this.lengthsByStart.get(start) ?? [];
      if (lengths.includes(spelling.length)) continue;
      lengths.push(spelling.length);
      lengths.sort((a, b) => b - a);
      this.lengthsByStart.set(start, lengths);
    }
    this.unindexed = [];
  }
}
