// Charts put a checksum of a Secret on a pod template, so that the pods restart when the Secret changes:
// https://helm.sh/docs/howto/charts_tips_and_tricks/#automatically-roll-deployments

const HASH_KEY = /hash|digest|sha\d|md5/i;
const HASH_VALUE = /^(\w+[:-])?([\da-f]{8,}|[a-z\d+/]{22,}=+)$/i;

export function isChecksumKey(key: string): boolean {
  return /checksum/i.test(key);
}

/** Such a value is masked and left out of the plan's ID, so a setting such as `upstream-hash-by` must not count. */
export function mayHashSecret(key: string, value: string): boolean {
  return isChecksumKey(key) || (HASH_KEY.test(key) && HASH_VALUE.test(value));
}
