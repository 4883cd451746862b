import { randomUUID } from 'node:crypto';
import { toJson, unicodeEscape } from '../model/json.js';

/** YAML rejects these characters unescaped, or takes them for line breaks. */
const UNSAFE_IN_YAML = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;
/** YAML looks no further than this for the colon after a key. */
const LONGEST_PLAIN_KEY = 1024;
const STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"`;
const STRING_OR_KEY = new RegExp(`${STRING}(:?)`, 'g');
const STRING_OR_NUMBER = new RegExp(String.raw`${STRING}|(-?\d[\d.eE+-]*)`, 'g');
const LONG_INTEGER = /[:,[]\s*-?\d{16,19}\s*[,\]}]/;

export function encodeJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    // It holds a 64-bit integer.
    return toJson(value);
  }
}

/** The body of an apply: JSON, spelt so that it means the same to the YAML parser that the server gives it to. */
export function encodeYaml(value: unknown): string {
  const text = encodeJson(value).replace(UNSAFE_IN_YAML, unicodeEscape);
  if (text.length <= LONGEST_PLAIN_KEY || !hasLongKey(value)) return text;
  return text.replace(STRING_OR_KEY, (token, colon) => (colon ? `? ${token}` : token));
}

function hasLongKey(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  for (const key in value) {
    // An escape spells one character with six.
    if (key.length * 6 + 2 >= LONGEST_PLAIN_KEY || hasLongKey(value[key as keyof object])) return true;
  }
  return false;
}

/**
 * Like `JSON.parse`, but an integer that a double cannot hold becomes a `bigint`, as it does in a manifest.
 * Undefined for text that is not JSON, as the parser's own error would quote it, secrets and all.
 */
export function tryDecodeJson(text: string): unknown {
  try {
    if (!LONG_INTEGER.test(text)) return JSON.parse(text);
    const prefix = randomUUID();
    const quoted = text.replace(STRING_OR_NUMBER, (token, number?: string) =>
      number && isWideInteger(number) ? `"${prefix}${number}"` : token,
    );
    return JSON.parse(quoted, (_, value: unknown) =>
      typeof value === 'string' && value.startsWith(prefix) ? BigInt(value.slice(prefix.length)) : value,
    );
  } catch {
    return undefined;
  }
}

function isWideInteger(text: string): boolean {
  if (!/^-?\d{16,19}$/.test(text) || Number.isSafeInteger(Number(text))) return false;
  return BigInt.asIntN(64, BigInt(text)) === BigInt(text);
}
