import { at, isList, isRecord, toJson, type Path } from '../../model/json.js';
import type { Draft } from '../draft.js';
import { IDENTITY_PATHS } from '../identify.js';

function differences(one: unknown, other: unknown, path: Path): Path[] {
  if (one === other) return [];
  if (isList(one) && isList(other) && one.length === other.length)
    return one.flatMap((item, index) => differences(item, other[index], [...path, index]));
  if (isRecord(one) && isRecord(other))
    return Object.keys(one).flatMap((key) => differences(one[key], at(other, key), [...path, key]));
  return [path];
}

/** Marks the fields in which two renders of one chart differ. An object with a random name has no twin, and is new each time. */
export function withVolatilePaths(drafts: Draft[], again: Draft[]): Draft[] {
  const keyOf = ({ value }: Draft): string => toJson(IDENTITY_PATHS.map((path) => at(value, ...path)));
  const twins = new Map(again.map((draft) => [keyOf(draft), draft.value]));
  return drafts.map((draft) => ({
    ...draft,
    generatedPaths: differences(draft.value, twins.get(keyOf(draft)) ?? draft.value, []),
  }));
}
