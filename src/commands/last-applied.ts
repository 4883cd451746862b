import { describeRunner } from '../inventory/history.js';
import { UserError } from '../model/errors.js';
import { nameOf } from '../model/identity.js';
import { Annotation } from '../model/annotations.js';
import { annotationOf, isSecret } from '../model/object.js';
import { isChange } from '../model/result.js';
import type { Apply } from '../plan/change.js';
import type { Plan } from '../plan/plan.js';
import { manifestsDigestOf } from './execute.js';

/** These manifests are not the ones that are deployed. */
export class Superseded extends UserError {}

/** The inventory holds no digest of a secret value, so the object's own digest must tell whether one has changed. */
function changesSecretValues(apply: Apply): boolean {
  const { declared, live } = apply;
  const applied = live && annotationOf(live, Annotation.digest);
  const holdsSecrets = isSecret(declared.object) || declared.secretFields.length > 0;
  const isComparable = holdsSecrets && applied !== undefined && !declared.manifest.pending;
  return isComparable && isChange(apply) && applied !== declared.digest;
}

/** Throws `Superseded` unless the plan's manifests, with their values, are those of the last successful `apply`. */
export function checkWasLastApplied(plan: Plan): void {
  const { lastDeploy } = plan.context.inventory.history;
  const refuse = (why: string): Superseded =>
    new Superseded(`${why} reconcile only repairs drift: run apply to deploy.`);
  if (!lastDeploy) throw refuse('This inventory records no apply by kapply.');
  const deployer = describeRunner(lastDeploy);
  if (!lastDeploy.digest) throw refuse(`The last deploy, by ${deployer}, did not succeed or was destroyed in part.`);
  if (lastDeploy.digest !== manifestsDigestOf(plan))
    throw refuse(`These manifests, with their images and values, are not those last applied, by ${deployer}.`);
  const rotated = plan.applies.find(changesSecretValues);
  if (rotated) throw refuse(`The secret values of ${nameOf(rotated.id)} are not those last applied, by ${deployer}.`);
}
