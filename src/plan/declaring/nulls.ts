import { forEachLeaf, isList, isRecord, type Path } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';

/** In these maps a key with no value is a key with an empty one. */
const MAPS_OF_TEXT = new Set(['data', 'binaryData', 'labels', 'annotations', 'matchLabels', 'nodeSelector']);

function dropNulls(value: unknown, parent: string): unknown {
  if (isList(value)) {
    const items = value.map((item) => dropNulls(item, ''));
    return items.every((item, index) => item === value[index]) ? value : items;
  }
  if (!isRecord(value)) return value;
  let copy = value;
  for (const key of Object.keys(value)) {
    const blank = MAPS_OF_TEXT.has(parent) ? '' : undefined;
    const child = value[key] === null ? blank : dropNulls(value[key], key);
    if (child === value[key]) continue;
    if (copy === value) copy = { ...value };
    if (child === undefined) delete copy[key];
    else copy[key] = child;
  }
  return copy;
}

/** Templates leave `resources:` or `creationTimestamp: null` to mean "not set". An apply would claim those fields. */
export function withoutNulls(object: KubeObject): KubeObject {
  return dropNulls(object, '') as KubeObject;
}

export function nullFieldsOf(object: KubeObject): Path[] {
  const paths: Path[] = [];
  forEachLeaf(object, (leaf, path) => {
    if (leaf === null && typeof path.at(-1) === 'string') paths.push(path);
  });
  return paths;
}
