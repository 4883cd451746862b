import { at, isRecord, textAt, toJson } from '../model/json.js';
import { finderOf } from './field-set.js';

/** An item of a list before and after a change. An index is -1 on the side that lacks it. */
interface Pair {
  before: number;
  after: number;
  /** Such as `name=api`, or the position when items have no key. */
  label: string;
}

/** What names an item of a list that the server replaces whole. Prometheus rules go by the last two. */
const NAMING_KEYS = ['name', 'alert', 'record'];

function areToldApart(items: unknown[], key: string): boolean {
  const names = items.map((item) => textAt(item, key));
  return !names.includes(undefined) && new Set(names).size === names.length;
}

/** The keys by which to compare two lists of records: the server's, else a name that tells the items apart. */
export function pairingKeys(
  before: unknown[],
  after: unknown[],
  serverKeys: string[] | undefined,
): string[] | undefined {
  if (serverKeys?.length) return serverKeys;
  const key = NAMING_KEYS.find((one) => areToldApart(before, one) && areToldApart(after, one));
  return key ? [key] : undefined;
}

export function labelOfItem(item: unknown, keys: string[]): string {
  return keys
    .filter((key) => at(item, key) !== undefined && !(key === 'protocol' && at(item, key) === 'TCP'))
    .map((key) => `${key}=${textAt(item, key) ?? toJson(at(item, key))}`)
    .join(',');
}

export function pairByKeys(before: unknown[], after: unknown[], keys: string[]): Pair[] {
  const find = finderOf(before, keys);
  const pairs = after.map((item, index) => ({ before: find(item), after: index, label: labelOfItem(item, keys) }));
  const paired = new Set(pairs.map((pair) => pair.before));
  const removed = before.map((item, index) => ({ before: index, after: -1, label: labelOfItem(item, keys) }));
  return [...removed.filter((pair) => !paired.has(pair.before)), ...pairs];
}

/** Leaves out an equal start and end first, so that one inserted item does not shift all that follow. */
export function pairByPosition(before: unknown[], after: unknown[]): Pair[] {
  const shorter = Math.min(before.length, after.length);
  let [start, end] = [0, 0];
  while (start < shorter && toJson(before[start]) === toJson(after[start])) start++;
  while (start + end < shorter && toJson(before.at(-1 - end)) === toJson(after.at(-1 - end))) end++;
  return Array.from({ length: Math.max(before.length, after.length) - start - end }, (_, offset) => {
    const index = start + offset;
    return {
      before: index < before.length - end ? index : -1,
      after: index < after.length - end ? index : -1,
      label: `${index}`,
    };
  });
}

export function holdsRecords(items: unknown[]): boolean {
  return items.every(isRecord);
}
