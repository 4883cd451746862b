import { hasCode, isRejection, type ApiError } from '../../kube/errors.js';
import { causesOf } from '../../kube/invalid.js';
import { isKind } from '../../kube/kinds.js';
import { Annotation } from '../../model/annotations.js';
import { matches, nameOf } from '../../model/identity.js';
import type { KubeObject } from '../../model/object.js';
import type { FieldChange } from '../../model/report.js';
import { listed } from '../../model/words.js';
import { invalid, type Apply } from '../change.js';
import type { PlanContext } from '../context.js';
import { refused } from '../refusals.js';

const HOOK_ADVICE = `To run a Job with each deploy, annotate it ${Annotation.hook}: pre-apply or post-apply.`;

function isAboutAllocation(error: ApiError): boolean {
  const causes = causesOf(error);
  return causes.length > 0 && causes.every(({ message = '' }) => message.includes('already allocated'));
}

/** Asks whether the object could be created once the live one is gone. Validation comes before the name is found taken. */
export async function objectionToCreating(apply: Apply, { cluster }: PlanContext): Promise<ApiError | undefined> {
  try {
    await cluster.create(apply.declared.resource, apply.wholeBody, { dryRun: true });
  } catch (error) {
    if (hasCode(error, 409)) return undefined;
    if (!isRejection(error)) throw error;
    // The live object's own ports and share of the quota come free with it.
    if (!isAboutAllocation(error) && !error.message.includes('exceeded quota')) return error;
  }
  return undefined;
}

function markCauses(diff: FieldChange[], error: ApiError): FieldChange[] {
  const bare = (path: string): string => path.replace(/\[[^\]]*\]/g, '');
  const forces = (path: string): boolean =>
    causesOf(error).some(({ field = '', message = '' }) => {
      // A StatefulSet's refusal names all of `spec`, and quotes the fields that may change.
      const isMutable = message.includes(`'${path.split('.')[1]}'`);
      return !isMutable && (`${path}.`.startsWith(`${bare(field)}.`) || bare(field).startsWith(path));
    });
  return diff.map((change) =>
    change.op !== 'extra' && forces(bare(change.path)) ? { ...change, forcesReplacement: true } : change,
  );
}

/** A manifest that is refused as an update and accepted as a creation changes something immutable. */
export async function considerReplacing(
  apply: Apply,
  live: KubeObject,
  error: ApiError,
  context: PlanContext,
): Promise<Apply> {
  if (isAboutAllocation(error)) return { ...apply, refusal: error };
  const objection = await objectionToCreating(apply, context);
  if (objection) return { ...apply, refusal: hasCode(objection, 422) ? objection : error };

  const diff = markCauses(apply.diff, error);
  const replace: Apply = { ...apply, action: 'replace', check: 'dry-run', diff };
  const name = nameOf(apply.id);
  const danger = await context.dataGuard.objectionTo(apply.id, live);
  if (!context.settings.allowReplace.some((selector) => matches(selector, apply.id))) {
    const inputs = danger ? `allow-replace and allow-delete (${danger})` : 'allow-replace';
    const hook = isKind(apply.id, 'Job.batch') ? ` ${HOOK_ADVICE}` : '';
    const advice = `Only deleting and creating it can make this change: to allow that, add ${name} to ${inputs}.${hook}`;
    return { ...refused(replace, error, context.redactor, advice), refusal: undefined };
  }
  if (danger)
    return invalid(
      replace,
      `Replacing it deletes it first, and ${danger}. To allow that, add ${name} to allow-delete.`,
    );
  const fields = [...new Set(causesOf(error).map(({ field = 'a field' }) => field))];
  return { ...replace, message: `It is deleted and created again, as ${listed(fields)} cannot change in place.` };
}
