// A checksum of a Secret that holds a generated value must change when the Secret does, and only then.
import { isChecksumKey } from '../kube/checksums.js';
import { at, forEachLeaf, type Path } from '../model/json.js';
import type { Manifest } from '../model/manifest.js';
import type { KubeObject } from '../model/object.js';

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
    if (isChecksum(path) && (at(live, ...path) ?? leaf) !== leaf) paths.push(path);
  });
  return paths;
}
