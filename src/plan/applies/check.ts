import { ONLY_IF_ABSENT, type JsonPatchOperation } from '../../cluster/api.js';
import { failsValidation, hasCode, isRejection, isSchemaMismatch } from '../../kube/errors.js';
import { isForbidden } from '../../kube/forbidden.js';
import { scopeOf } from '../../kube/kinds.js';
import { withValue } from '../../model/json.js';
import type { KubeObject } from '../../model/object.js';
import { isPlanned, type Apply } from '../change.js';
import type { PlanContext } from '../context.js';
import { amend } from './amendments.js';
import { draft, withOutcome } from './draft.js';
import { considerReplacing } from './replacement.js';

/** Thrown when a creation that was planned without a read meets an object. */
export class AlreadyThere extends Error {}

export function deferred(apply: Apply, reason: string, awaits?: string): Apply {
  return { ...apply, check: 'deferred', message: `Not checked yet: ${reason}.`, awaits, refusal: undefined };
}

/** The outcome as a patch, which gets defaults, admission and validation as the apply will. */
function tryOutcome(
  { declared, id }: Apply,
  live: KubeObject,
  outcome: KubeObject,
  { cluster }: PlanContext,
): Promise<KubeObject> {
  const { labels, annotations, finalizers, ownerReferences } = outcome.metadata;
  const fields = Object.keys({ ...live, ...outcome }).filter((key) => key !== 'metadata' && key !== 'status');
  const metadata = Object.entries({ labels, annotations, finalizers, ownerReferences });
  const set = (path: string, value: unknown): JsonPatchOperation => ({ op: 'add', path, value: value ?? null });
  const patch = [
    ...fields.map((key) => set(`/${key}`, outcome[key])),
    ...metadata.map(([key, value]) => set(`/metadata/${key}`, value)),
  ];
  return cluster.patch(declared.resource, id, patch, { dryRun: true });
}

async function dryRun(apply: Apply, context: PlanContext): Promise<Apply> {
  const { declared, body, live, outcome } = apply;
  const checked: Apply = { ...apply, check: 'dry-run' };
  if (live && outcome) return withOutcome(checked, live, await tryOutcome(apply, live, outcome, context), context);

  const { object, created } = await context.cluster.apply(declared.resource, body, { dryRun: true, force: true });
  if (!live && !created) throw new AlreadyThere();
  context.redactor.addSecret(object);
  if (!live || apply.action === 'create') return checked;
  const result = withOutcome(checked, live, object, context);
  return { ...result, needsWrite: apply.needsWrite || result.action !== 'none' };
}

/** Puts a drafted change to the server. An objection that cannot be met is left in `refusal`. */
export async function check(apply: Apply, context: PlanContext): Promise<Apply> {
  if (!isPlanned(apply) || apply.check === 'proven') return apply;
  // Only a new webhook cast doubt on the proof, so it stands when the server gives no better answer.
  const unanswered: Apply = apply.needsWrite ? apply : { ...apply, check: 'proven' };
  if (context.forbidden.has(scopeOf(apply.id))) return unanswered;
  try {
    return await dryRun(apply, context);
  } catch (error) {
    if (!isRejection(error)) throw error;
    if (isForbidden(error) && !context.willWrite) context.forbidden.add(scopeOf(apply.id));
    if (!apply.needsWrite || (isForbidden(error) && !context.willWrite)) return unanswered;

    const amendments = amend(apply, error);
    const amended = amendments && (await check(await draft(apply.declared, apply.live, context, amendments), context));
    if (amended && (amendments.nulls || (!amended.refusal && amended.action === 'update'))) {
      return { ...amended, substance: apply.substance };
    }
    if (apply.live && failsValidation(error)) return considerReplacing(apply, apply.live, error, context);
    return { ...apply, refusal: error };
  }
}

/**
 * An object whose Namespace is yet to come is tried in `default`. That shows any fault of its own before the first
 * write. What admission says there means nothing, so the check stays deferred.
 */
export async function checkElsewhere(apply: Apply, context: PlanContext): Promise<Apply> {
  const metadata = { ...apply.body.metadata, namespace: 'default', resourceVersion: ONLY_IF_ABSENT };
  try {
    await context.cluster.apply(apply.declared.resource, withValue(apply.body, ['metadata'], metadata), {
      dryRun: true,
      force: true,
    });
  } catch (error) {
    if (!isRejection(error) && !hasCode(error, 409)) throw error;
    const isOwnFault = isSchemaMismatch(error) || failsValidation(error) || error.code === 413;
    if (isOwnFault && !amend(apply, error)) return { ...apply, refusal: error };
  }
  return deferred(apply, `its Namespace ${apply.id.namespace} does not exist until this deploy creates it`);
}
