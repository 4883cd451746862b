import { isForbidden } from '../kube/forbidden.js';
import { nameOf } from '../model/identity.js';
import { counted, listed } from '../model/words.js';
import { isHook, isPlanned, type Change } from './change.js';
import type { Plan } from './plan.js';

export function deletionsOf({ applies, removals }: Plan): Change[] {
  const replaced = applies.filter((apply) => apply.action === 'replace' && !isHook(apply));
  const evicted = applies.flatMap(({ evictions = [] }) => evictions);
  return [
    ...removals.filter(({ action, uncounted }) => action === 'delete' && !uncounted),
    ...replaced,
    ...evicted,
  ].filter(isPlanned);
}

/** Whether invalid objects stop the run. A missing right always does: skipping it would pass for a deploy. */
export function isStoppedByInvalid({ applies, rejected, removals, context }: Plan): boolean {
  const isInvalid = ({ status }: Change): boolean => status === 'invalid';
  if (removals.some(isInvalid) || applies.some((apply) => isInvalid(apply) && isForbidden(apply.refusal))) return true;
  return context.settings.validationPolicy === 'ExitEarly' && [...applies, ...rejected].some(isInvalid);
}

function objectionToLosing(guarded: Change[]): string {
  const names = guarded.map(({ id }) => nameOf(id));
  const kinds = new Set(guarded.map(({ id }) => id.kind));
  const remedy =
    names.length > 1 ? `each to allow-delete, or whole kinds: ${[...kinds].join(', ')}` : 'it to allow-delete';
  return `Nothing is deleted, as destroying ${listed(names, 10)} would lose data. To go ahead, add ${remedy}.`;
}

/** Why the plan as a whole may not be carried out. */
export function objectionTo(plan: Plan): string | undefined {
  const { settings, destroying } = plan.context;
  const deletions = deletionsOf(plan);
  const isEmpty = plan.applies.length === 0 && plan.rejected.every(({ status }) => status === 'skipped');
  if (isEmpty && !destroying && !settings.allowEmpty) {
    const effect = deletions.length > 0 ? `, so this run would delete ${counted(deletions.length, 'object')}` : '';
    return `The manifests hold no objects${effect}. If that is meant, set allow-empty: true.`;
  }
  const guarded = plan.removals.filter((removal) => removal.guarded);
  if (destroying && guarded.length > 0) return objectionToLosing(guarded);
  if (deletions.length > (settings.maxDeletes ?? Infinity)) {
    return (
      `This run would delete ${counted(deletions.length, 'object')} (${listed(deletions.map(({ id }) => nameOf(id)))}), and max-deletes is ` +
      `${settings.maxDeletes}. To go ahead, set max-deletes: ${deletions.length}.`
    );
  }
  return undefined;
}
