// A chart may do anything to a value, so a secret is found in its output by its text.
import { createHash } from 'node:crypto';
import { memoized } from '../model/collections.js';
import { Redactor, TRIVIAL } from '../model/redactor.js';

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
function isDistinctive(secret: string): boolean {
  const letters = lettersAndDigitsOf(secret);
  return letters.length >= (/\d/.test(letters) ? 6 : 12);
}

/** The text, and what its words give when they are read as base64. */
export function decodingsOf(text: string, encodings = MOST_ENCODINGS): string[] {
  const words = encodings > 0 ? (text.match(BASE64_WORD) ?? []).filter((word) => /.[A-Z\d]/.test(word)) : [];
  // A word may begin with other text, as in a URL's path, and base64 comes in groups of four characters.
  const starts = words.flatMap((word) => [0, 1, 2, 3].map((skipped) => word.slice(skipped)));
  const decoded = starts.map((word) => Buffer.from(word, 'base64').toString()).join('\n');
  return [text, ...(decoded === '' ? [] : decodingsOf(decoded, encodings - 1))];
}

export class SecretSearch {
  private readonly distinctive: string[];
  private readonly hashes: string[];
  private readonly common = new Redactor();
  /** Too short for anything but an echo to be cleaned of them. */
  private readonly tiny = new Redactor();

  constructor(secrets: string[]) {
    this.hashes = secrets.flatMap((secret) => HASHES.map((name) => createHash(name).update(secret).digest('hex')));
    this.distinctive = [...new Set(secrets.filter(isDistinctive).map(lettersAndDigitsOf))];
    for (const secret of secrets.filter((one) => !isDistinctive(one)))
      (secret.length < TRIVIAL ? this.tiny : this.common).add(secret);
  }

  /** Whether the text holds a secret that it cannot hold by chance. */
  readonly findsDistinctive = memoized((text: string): boolean => {
    if (this.distinctive.length === 0) return false;
    const forms = new Set(decodingsOf(text).flatMap((one) => [one, one.replace(ESCAPE, '')]));
    return [...forms].map(lettersAndDigitsOf).some((letters) => this.distinctive.some((one) => letters.includes(one)));
  });

  /** Also one that is cut short, as by `trunc 8`. */
  findsHash(text: string): boolean {
    return (text.match(HEX_WORD) ?? []).some((word) => this.hashes.some((hash) => hash.startsWith(word)));
  }

  findsAny(text: string): boolean {
    // A tiny secret is not looked for in decoded text. What was no base64 gives random bytes, which would hold it.
    if (this.findsDistinctive(text) || this.tiny.cleanEcho(text) !== text) return true;
    return [...decodingsOf(text), text.replace(ESCAPE, ' ')].some((one) => this.common.clean(one) !== one);
  }
}
