import { forEachLeaf, mapChildren, type Path } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';

/** In these maps a key with no value is a key with an empty one. */
const MAPS_OF_TEXT = new Set(['data', 'binaryData', 'labels', 'annotations', 'matchLabels', 'nodeSelector']);

function dropNulls(value: unknown, parent: string | number): unknown {
  return mapChildren(value, (child, key) => {
    if (child !== null || typeof key === 'number') return dropNulls(child, key);
    return MAPS_OF_TEXT.has(`${parent}`) ? '' : undefined;
  });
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
