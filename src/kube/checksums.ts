// Charts put a checksum of a Secret on a pod template, so that the pods restart when the Secret changes:
// https://helm.sh/docs/howto/charts_tips_and_tricks/#automatically-roll-deployments

const HASH_KEY = /hash|digest|sha\d|md5/i;
const HASH_VALUE = /^(\w+[:-])?([\da-f]{8,}|[a-z\d+/]{22,}=+)$/i;

/** Hexadecimal, perhaps cut short as by `trunc 7`, or the decimal of `adler32sum`. */
const HEX_WORD = /^(?!\d{6}$|[a-f]{6}$)[\da-f]{6,}$/i;
/** Base64 in either alphabet, base32, or bcrypt. Unlike words, these mix digits, letters and cases at random. */
const ENCODED_WORD = /^[\w+/.$=-]{16,}$/;
const MIXED = /\d[a-z]|[a-z]\d|\d[A-Z]|[A-Z]\d|[a-z][A-Z]{2}/g;

const COMMIT_OR_IMAGE_KEY = /(commit|revision|image|git(?!$))([-_./]?(id|sha\d*|hash|digest|checksum))*$/i;

export function isOfCommitOrImage(key: string, value: string): boolean {
  return COMMIT_OR_IMAGE_KEY.test(key) || value.includes('@sha256:');
}

export function isChecksumKey(key: string): boolean {
  return /checksum/i.test(key);
}

/** A checksum may be several hashes, have a prefix, or end in the file name that `sha256sum` prints. */
function holdsHash(value: string): boolean {
  const isEncoded = (word: string): boolean => ENCODED_WORD.test(word) && (word.match(MIXED)?.length ?? 0) >= 2;
  return value.split(/[^\da-z]+/i).some((word) => HEX_WORD.test(word)) || value.split(/[\s,:"]+/).some(isEncoded);
}

/** Such a value is masked, so a setting such as `checksum-mode: warn` or `upstream-hash-by` must not count. */
export function mayHashSecret(key: string, value: unknown): boolean {
  if (typeof value !== 'string') return false;
  return isChecksumKey(key) ? HASH_VALUE.test(value) || holdsHash(value) : HASH_KEY.test(key) && HASH_VALUE.test(value);
}
