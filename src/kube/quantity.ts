const DECIMAL_EXPONENT: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const QUANTITY = /^([-+]?(?:\d+\.?\d*|\.\d+))(?:([KMGTPE])i|[eE]([-+]?\d+)|([numkMGTPE]))?$/;

/** The amount in a Kubernetes quantity (`500m`, `1Gi`, `2`), or undefined when the value is not one. */
export function parseQuantity(value: unknown): number | undefined {
  if (typeof value === 'number') return value;
  const match = typeof value === 'string' ? QUANTITY.exec(value) : null;
  if (!match) return undefined;
  const [, amount = '', binary, exponent, decimal = ''] = match;
  if (binary) return +amount * 1024 ** ('KMGTPE'.indexOf(binary) + 1);
  return Number(`${amount}e${exponent ?? DECIMAL_EXPONENT[decimal] ?? 0}`);
}
