import { exceedsQuota, ignoring, isRejection, type ApiError } from '../../kube/errors.js';
import { causesOf, isAlreadyAllocated, isCausedBy } from '../../kube/invalid.js';
import { isKind } from '../../kube/kinds.js';
import { Annotation } from '../../model/annotations.js';
import { matches, nameOf } from '../../model/identity.js';
import { listed } from '../../model/words.js';
import { invalid, type Apply, type Replace, type Update } from '../change.js';
import type { PlanContext } from '../context.js';
import { rejectedByServer } from './dry-run-errors.js';

const HOOK_ADVICE = `To run a Job with each deploy, annotate it ${Annotation.hook}: pre-apply or post-apply.`;

function isOnlyAboutAllocation(error: ApiError): boolean {
  return causesOf(error).length > 0 && causesOf(error).every(isAlreadyAllocated);
}

/** Why the object could not be created once the live one is gone. The server validates before it finds the name taken. */
export async function dryRunCreate(apply: Apply, { cluster }: PlanContext): Promise<ApiError | undefined> {
  try {
    await cluster.create(apply.declared.resource, apply.wholeBody, { dryRun: true });
    return undefined;
  } catch (error) {
    if (!isRejection(error)) return ignoring(409)(error);
    // The live object's own ports and share of the quota come free with it.
    return isOnlyAboutAllocation(error) || exceedsQuota(error) ? undefined : error;
  }
}

/** A manifest that is rejected as an update and accepted as a creation changes something immutable. */
export async function planReplace(update: Update, error: ApiError, context: PlanContext): Promise<Apply> {
  if (isOnlyAboutAllocation(error)) return { ...update, error };
  const createError = await dryRunCreate(update, context);
  if (createError) return { ...update, error: createError.code === 422 ? createError : error };

  const { id, live } = update;
  const diff = update.diff.map((one) =>
    one.op !== 'extra' && isCausedBy(error, one.path) ? { ...one, forcesReplacement: true } : one,
  );
  const replace: Replace = { ...update, type: 'replace', action: 'replace', check: 'dry-run', diff };
  const name = nameOf(id);
  const loss = await context.dataGuard.lossFromDeleting(id, live);
  if (!context.policy.allowReplace.some((selector) => matches(selector, id))) {
    const inputs = loss ? `allow-replace and allow-delete (${loss})` : 'allow-replace';
    const hook = isKind(id, 'Job.batch') ? ` ${HOOK_ADVICE}` : '';
    const advice = `Only deleting and creating it can make this change: to allow that, add ${name} to ${inputs}.${hook}`;
    return rejectedByServer(replace, error, context.redactor, advice);
  }
  if (loss)
    return invalid(replace, `Replacing it deletes it first, and ${loss}. To allow that, add ${name} to allow-delete.`);
  const fields = [...new Set(causesOf(error).map(({ field = 'a field' }) => field))];
  return { ...replace, message: `It is deleted and created again, as ${listed(fields)} cannot change in place.` };
}
