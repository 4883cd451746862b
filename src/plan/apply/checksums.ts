import { changedChecksumsOf, generatedChecksumsOf } from '../../helm/generated-values.js';
import { isFromHelmRelease } from '../../helm/release.js';
import { isChecksumKey } from '../../kube/checksums.js';
import { isKind } from '../../kube/kinds.js';
import { at, digestOf, withValue } from '../../model/json.js';
import { Annotation, annotationOf, isSecret } from '../../model/object.js';
import type { Apply, Declared } from '../change.js';
import type { PlanContext } from '../context.js';
import { withBlanks } from '../declare/declarations.js';
import { planObject } from './plan-object.js';

function changesData({ action, diff }: Apply): boolean {
  if (action !== 'update') return action !== 'none';
  return diff.some(({ op, path }) => op !== 'extra' && /^data\b/.test(path));
}

function withRenewedChecksums({ declared, live }: Apply): Declared | undefined {
  const renewed = generatedChecksumsOf(declared.manifest);
  return live && renewed.length > 0 ? { ...declared, renewed } : undefined;
}

function withInstalledChecksums(
  { declared, live, diff, adopted }: Apply,
  changesConfig: boolean,
): Declared | undefined {
  const changed = live && diff.some(({ path }) => isChecksumKey(path)) ? changedChecksumsOf(declared.object, live) : [];
  if (!live || changed.length === 0) return undefined;
  // The digest of the install, for which the generated fields were left blank.
  const digest = digestOf(withBlanks(declared.object, [...changed, ...(declared.manifest.generatedPaths ?? [])]));
  const isAsInstalled =
    adopted && isFromHelmRelease(live) ? !changesConfig : annotationOf(live, Annotation.digest) === digest;
  const object = changed.reduce((result, path) => withValue(result, path, at(live, ...path)), declared.object);
  return isAsInstalled ? { ...declared, digest, object } : undefined;
}

/** Plans the objects again whose checksum annotations would restart pods for nothing, or fail to restart them. */
export function withChecksumsCorrected(applies: Apply[], context: PlanContext): Promise<Apply[]> {
  const secrets = applies.filter((apply) => isSecret(apply.declared.object) && changesData(apply));
  const changesConfig = applies.some((apply) => isKind(apply.id, 'ConfigMap') && changesData(apply));
  const changesGeneratedSecret = secrets.some(({ declared }) => declared.manifest.generatedPaths?.length);
  return Promise.all(
    applies.map(async (apply) => {
      const corrected = changesGeneratedSecret
        ? withRenewedChecksums(apply)
        : secrets.length === 0 && withInstalledChecksums(apply, changesConfig);
      return corrected ? planObject(corrected, context) : apply;
    }),
  );
}
