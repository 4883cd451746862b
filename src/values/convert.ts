import { UserError } from '../model/errors.js';
import { isList, isRecord, toJson } from '../model/json.js';

/** Whole numbers become CEL's `int`. Records become maps, as the library takes a key `constructor` for a class. */
export function toCel(value: unknown): unknown {
  if (typeof value === 'number') return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (isList(value)) return value.map(toCel);
  return isRecord(value) ? new Map(Object.entries(value).map(([key, child]) => [key, toCel(child)])) : value;
}

export function fromCel(value: unknown): unknown {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value)) return value;
  if (isList(value)) return value.map(fromCel);
  const isPlain = isRecord(value) && Object.getPrototypeOf(Object.getPrototypeOf(value) ?? value) === null;
  const entries: [unknown, unknown][] | undefined =
    value instanceof Map ? [...value] : isPlain ? Object.entries(value) : undefined;
  if (entries) return Object.fromEntries(entries.map(([key, child]) => [String(key), fromCel(child)]));
  throw new UserError('the result has no form in JSON. Use string() for bytes, and orValue() for an optional');
}

/** A value as it appears inside a longer string. */
export function asText(value: unknown): string {
  return typeof value === 'string' ? value : toJson(value);
}
