// A chart is first rendered as the current revision. Only its plan tells whether the deploy is a new one.
import { isKind } from '../kube/kinds.js';
import type { ManifestSet } from '../model/manifest.js';
import { changesOf, isApply, isHook, isInvalid, isPlannedChange, type Change, type Plan } from '../plan/index.js';

/** Taking an object over changes its labels and annotations, and must restart nothing. */
function changesObject(change: Change): boolean {
  const isOnlyAdopted =
    change.type === 'update' &&
    change.adopted &&
    change.diff.every(({ op, path }) => op === 'extra' || path.startsWith('metadata.'));
  // A Job with a new image is invalid under the name of the current revision.
  return (isPlannedChange(change) || (isInvalid(change) && isApply(change))) && !isOnlyAdopted;
}

/** The manifests of the next revision, if the plan is of a deploy that makes one. */
export async function nextRevisionFor(plan: Plan, { asNextRevision }: ManifestSet): Promise<ManifestSet | undefined> {
  const { lastDeploy } = plan.inventory.history;
  // All of a first install is new already.
  if (!asNextRevision || (plan.isInstall && !lastDeploy)) return undefined;
  // Helm has run the hooks of a release that is taken over, but nothing records that.
  const changes = changesOf(plan).filter(
    (change) => changesObject(change) && !(plan.release?.takeover && isHook(change)),
  );
  // A run that did not succeed may have changed a ConfigMap, and not yet rolled the pods.
  const isUnfinished = lastDeploy !== undefined && !lastDeploy.digest;
  if (changes.length === 0 && !isUnfinished) return undefined;
  return asNextRevision(changes.some((change) => isKind(change.id, 'ConfigMap', 'Secret') && !isHook(change)));
}
