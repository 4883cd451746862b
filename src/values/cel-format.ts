// CEL's `string.format`: https://github.com/google/cel-go/blob/v0.26.1/ext/formatting_v2.go
import { isList } from '../model/json.js';

const CLAUSE = /%(?:\.(\d+))?(.?)/g;
const RADIXES: Record<string, number> = { b: 2, o: 8, x: 16, X: 16 };

export function timestampText(time: Date): string {
  return time.toISOString().replace(/\.?0*Z$/, 'Z');
}

function plainText(value: unknown): string {
  if (isList(value)) return `[${value.map(plainText).join(', ')}]`;
  if (value instanceof Date) return timestampText(value);
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  // The library makes a plain object of a map literal.
  const entries: [unknown, unknown][] | undefined =
    value instanceof Map ? [...value] : value?.constructor === Object ? Object.entries(value) : undefined;
  const pairs = entries?.map(([key, child]) => `${plainText(key)}: ${plainText(child)}`);
  return pairs ? `{${pairs.sort().join(', ')}}` : String(value);
}

function substitute(verb: string, value: unknown, precision: number): string | undefined {
  if (verb === 's') return plainText(value);
  if (verb === 'b' && typeof value === 'boolean') return value ? '1' : '0';
  if (/x/i.test(verb) && (typeof value === 'string' || value instanceof Uint8Array))
    return Buffer.from(value).toString('hex');
  if (typeof value === 'bigint' && RADIXES[verb]) return value.toString(RADIXES[verb]);
  if (typeof value !== 'bigint' && typeof value !== 'number') return undefined;
  if (verb === 'e')
    return Number(value)
      .toExponential(precision)
      .replace(/(?<=e.)\d$/, '0$&');
  return verb === 'd' ? String(value) : verb === 'f' ? Number(value).toFixed(precision) : undefined;
}

export function format(template: string, values: unknown[]): string {
  let next = 0;
  return template.replace(CLAUSE, (clause, precision: string | undefined, verb: string) => {
    if (clause === '%%') return '%';
    const text = next < values.length ? substitute(verb, values[next++], Number(precision ?? 6)) : undefined;
    if (text === undefined) throw new Error(`format() has no value that fits ${clause}`);
    return verb === 'X' ? text.toUpperCase() : text;
  });
}
