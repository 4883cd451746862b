// A chart may generate values, such as a random password. They are found by rendering it twice.
import type { Draft } from '../files/read.js';
import { isChecksumKey, mayHashSecret } from '../kube/checksums.js';
import { at, forEachLeaf, isList, isRecord, toJson, type Path } from '../model/json.js';
import type { Manifest } from '../model/manifest.js';
import type { KubeObject } from '../model/object.js';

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

function isChecksum(path: Path): boolean {
  return path.at(-2) === 'annotations' && isChecksumKey(`${path.at(-1)}`);
}

/** A generated checksum is kept like any generated value, but must be renewed when the Secret changes. */
export function generatedChecksumsOf({ generatedPaths = [] }: Manifest): Path[] {
  return generatedPaths.filter(isChecksum);
}

/**
 * The checksums in which a render differs from the live object. A chart that uses `lookup` generates its password on
 * the install alone, but there once for the Secret and once more for the checksum. So the next render has another
 * checksum of the same Secret, which is no reason to restart a pod.
 */
export function changedChecksumsOf(rendered: KubeObject, live: KubeObject): Path[] {
  const paths: Path[] = [];
  forEachLeaf(rendered, (leaf, path) => {
    if (!isChecksum(path) || at(live, ...path) === leaf) return;
    if ([leaf, at(live, ...path)].every((value) => mayHashSecret(`${path.at(-1)}`, value))) paths.push(path);
  });
  return paths;
}
