import { isKind } from '../../kube/kinds.js';
import { Annotation } from '../../model/annotations.js';
import { at, digestOf, forEachLeaf, withValue, type Path } from '../../model/json.js';
import { annotationOf, isSecret } from '../../model/object.js';
import type { Apply, Declared } from '../change.js';
import type { PlanContext } from '../context.js';
import { planObject } from './plan-object.js';

export const HELM_RELEASE = 'meta.helm.sh/release-name';

function isChecksum(path: Path): boolean {
  return path.at(-2) === 'annotations' && /checksum/i.test(`${path.at(-1)}`);
}

function changesData({ action, diff }: Apply): boolean {
  return (
    action !== 'none' && (action !== 'update' || diff.some(({ op, path }) => op !== 'extra' && /^data\b/.test(path)))
  );
}

/** An invented checksum is kept like any invented value. But it is there to restart the pods when the Secret changes. */
function withRenewedChecksums({ declared, live }: Apply): Declared | undefined {
  const renewed = declared.manifest.generatedPaths?.filter(isChecksum) ?? [];
  return live && renewed.length > 0 ? { ...declared, renewed } : undefined;
}

/**
 * A chart that uses `lookup` invents its password on the install alone, but there once for the Secret and once more for
 * the checksum. So the next render has another checksum of the same Secret, which is no reason to restart a pod.
 */
function withFirstChecksums({ declared, live, diff, adopted }: Apply, changesConfig: boolean): Declared | undefined {
  if (!live || !diff.some(({ path }) => /checksum/i.test(path))) return undefined;
  const differing: Path[] = [];
  forEachLeaf(declared.object, (leaf, path) => {
    if (isChecksum(path) && (at(live, ...path) ?? leaf) !== leaf) differing.push(path);
  });
  const fill = (paths: Path[], valueAt: (path: Path) => unknown): Declared['object'] =>
    paths.reduce((object, path) => withValue(object, path, valueAt(path)), declared.object);
  // The digest of the install, for which the invented fields were left blank.
  const digest = digestOf(fill([...differing, ...(declared.manifest.generatedPaths ?? [])], () => ''));
  const isAsInstalled =
    adopted && annotationOf(live, HELM_RELEASE) ? !changesConfig : annotationOf(live, Annotation.digest) === digest;
  return isAsInstalled && differing.length > 0
    ? { ...declared, digest, object: fill(differing, (path) => at(live, ...path)) }
    : undefined;
}

/** Makes the checksum of a Secret with an invented value change when the Secret does, and only then. */
export async function withTrueChecksums(applies: Apply[], context: PlanContext): Promise<Apply[]> {
  const secrets = applies.filter((apply) => isSecret(apply.declared.object) && changesData(apply));
  const changesConfig = applies.some((apply) => isKind(apply.id, 'ConfigMap') && changesData(apply));
  const hasChangedInvention = secrets.some(({ declared }) => declared.manifest.generatedPaths?.length);
  const correct = (apply: Apply): Declared | undefined => {
    if (hasChangedInvention) return withRenewedChecksums(apply);
    return secrets.length === 0 ? withFirstChecksums(apply, changesConfig) : undefined;
  };
  return Promise.all(
    applies.map(async (apply) => {
      const corrected = correct(apply);
      return corrected ? planObject(corrected, context) : apply;
    }),
  );
}
