// A chart may generate values, such as a random password. They are found by rendering it twice.
import type { Draft } from '../files/read.js';
import { at, isList, isRecord, toJson, type Path } from '../model/json.js';

function differences(one: unknown, other: unknown, path: Path): Path[] {
  if (one === other) return [];
  if (isList(one) && isList(other) && one.length === other.length)
    return one.flatMap((item, index) => differences(item, other[index], [...path, index]));
  if (isRecord(one) && isRecord(other))
    return Object.keys(one).flatMap((key) => differences(one[key], at(other, key), [...path, key]));
  return [path];
}

function identityOf({ value: { apiVersion, kind, metadata } }: Draft): string {
  return toJson([apiVersion, kind, at(metadata, 'namespace'), at(metadata, 'name')]);
}

/** Lists the fields in which two renders differ. An object with a random name has no match, and is new each time. */
export function withGeneratedPaths(first: Draft[], second: Draft[]): Draft[] {
  const others = new Map(second.map((draft) => [identityOf(draft), draft.value]));
  return first.map((draft) => ({
    ...draft,
    generatedPaths: differences(draft.value, others.get(identityOf(draft)) ?? draft.value, []),
  }));
}
