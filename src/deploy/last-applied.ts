import { describeRunner } from '../inventory/history.js';
import { Annotation } from '../model/annotations.js';
import { UserError } from '../model/errors.js';
import { nameOf } from '../model/identity.js';
import { digestOf } from '../model/json.js';
import { annotationOf, isSecret } from '../model/object.js';
import { isChange } from '../model/result.js';
import { publicDigestOf, type Apply, type Plan } from '../plan/index.js';

/** These manifests are not the ones that are deployed. */
export class Superseded extends UserError {}

/** What `reconcile` compares its manifests with. It never runs hooks, so they do not count. */
export function manifestsDigestOf({ declared }: Plan): string {
  return digestOf(declared.flatMap((one) => (one.options.hook ? [] : publicDigestOf(one))).sort());
}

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
  const { lastDeploy } = plan.inventory.history;
  const superseded = (why: string): Superseded =>
    new Superseded(`${why} reconcile only repairs drift: run apply to deploy.`);
  if (!lastDeploy) throw superseded('This inventory records no apply by kapply.');
  const deployer = describeRunner(lastDeploy);
  if (!lastDeploy.digest)
    throw superseded(`The last deploy, by ${deployer}, did not succeed or was destroyed in part.`);
  if (lastDeploy.digest !== manifestsDigestOf(plan))
    throw superseded(`These manifests, with their images and values, are not those last applied, by ${deployer}.`);
  const rotated = plan.applies.find(changesSecretValues);
  if (rotated)
    throw superseded(`The secret values of ${nameOf(rotated.id)} are not those last applied, by ${deployer}.`);
}
