// A chart may do anything to a value, so a secret is found in its output by its text.
import { createHash } from 'node:crypto';
import { Redactor } from '../model/redactor.js';

/** What `urlquery`, `toJson`, `quote` and `html` write for a character other than a letter or digit. */
const ESCAPE = /%[\da-f]{2}|\\(?:u[\da-f]{4}|x[\da-f]{2}|[abfnrtv])|&#?\w+;/gi;
const HASHES = ['sha1', 'sha256', 'sha512'];
const HEX_WORD = /[\da-f]{7,}/g;
const BASE64_WORD = /[\w+/-]{8,}/g;
/** Enough for the `auth` of a Docker config in a Secret, encoded once more. */
const MOST_ENCODINGS = 3;

/** What stays of text however it is quoted, indented or folded. */
function lettersAndDigitsOf(text: string): string {
  return text.replace(/[^a-z\d]+/gi, '').toLowerCase();
}

/** False for text such as `postgres` or `5432`, which a chart may well hold by chance. */
export function isDistinctive(secret: string): boolean {
  const letters = lettersAndDigitsOf(secret);
  return letters.length >= (/\d/.test(letters) ? 6 : 12);
}

/** The text, and what its words give when they are read as base64. */
export function decodingsOf(text: string, encodings = MOST_ENCODINGS): string[] {
  const words = encodings > 0 ? (text.match(BASE64_WORD) ?? []) : [];
  // A word may begin with other text, as in a URL's path, and base64 comes in groups of four characters.
  const starts = words.flatMap((word) => [0, 1, 2, 3].map((skipped) => word.slice(skipped)));
  const decoded = starts.map((word) => Buffer.from(word, 'base64').toString()).join('\n');
  return [text, ...(decoded === '' ? [] : decodingsOf(decoded, encodings - 1))];
}

export class SecretSearch {
  private readonly distinctive: string[];
  private readonly hashes: string[];
  private readonly distinctiveSpellings = new Redactor();
  private readonly commonSpellings = new Redactor();

  constructor(secrets: string[]) {
    this.hashes = secrets.flatMap((secret) => HASHES.map((name) => createHash(name).update(secret).digest('hex')));
    this.distinctive = [...new Set(secrets.filter(isDistinctive).map(lettersAndDigitsOf))];
    for (const secret of secrets)
      (isDistinctive(secret) ? this.distinctiveSpellings : this.commonSpellings).add(secret);
  }

  /** Whether the text holds a secret that it cannot hold by chance. */
  findsDistinctive(text: string): boolean {
    if (this.distinctive.length === 0) return false;
    const holdsOne = (letters: string): boolean => this.distinctive.some((secret) => letters.includes(secret));
    return (
      this.distinctiveSpellings.clean(text) !== text ||
      decodingsOf(text).some((one) => [one, one.replace(ESCAPE, '')].map(lettersAndDigitsOf).some(holdsOne))
    );
  }

  /** Also one that is cut short, as by `trunc 8`. */
  findsHash(text: string): boolean {
    return (text.match(HEX_WORD) ?? []).some((word) => this.hashes.some((hash) => hash.startsWith(word)));
  }

  findsAny(text: string): boolean {
    if (this.findsDistinctive(text) || this.commonSpellings.cleanEcho(text) !== text) return true;
    // Not as an echo: text that was no base64 decodes to random bytes, which hold any secret of one or two characters.
    const decodings = [...decodingsOf(text), text.replace(ESCAPE, ' ')];
    return decodings.some((one) => this.commonSpellings.clean(one) !== one);
  }
}
