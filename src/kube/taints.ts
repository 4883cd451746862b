import type { Taint, Toleration } from './types.js';

export function tolerates(toleration: Toleration, taint: Taint): boolean {
  if (toleration.effect && toleration.effect !== taint.effect) return false;
  if (toleration.key && toleration.key !== taint.key) return false;
  if (toleration.operator === 'Exists') return true;
  return (toleration.operator || 'Equal') === 'Equal' && (toleration.value ?? '') === (taint.value ?? '');
}

/** The first taint that counts and that no toleration matches. */
export function untoleratedTaint(
  taints: Taint[],
  tolerations: Toleration[],
  counts: (taint: Taint) => boolean = () => true,
): Taint | undefined {
  return taints.find((taint) => counts(taint) && !tolerations.some((toleration) => tolerates(toleration, taint)));
}

export function formatTaint({ key, value, effect }: Taint): string {
  return `${key}${value ? `=${value}` : ''}:${effect}`;
}

/** The toleration that fits, as YAML to paste. */
export function tolerationFor({ key, value, effect }: Taint): string {
  return `{key: ${key}, ${value ? `operator: Equal, value: "${value}"` : 'operator: Exists'}, effect: ${effect}}`;
}
