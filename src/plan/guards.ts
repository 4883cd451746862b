import { isMissingRight } from '../cluster/api.js';
import { nameOf } from '../model/identity.js';
import { counted, listed } from '../model/words.js';
import { isPlanned, type Change } from './change.js';
import type { Plan } from './plan.js';

export function deletionsOf({ applies, removals }: Plan): Change[] {
  const replaced = applies.filter(({ action, declared }) => action === 'replace' && !declared.directives.hook);
  return [...removals.filter(({ action, uncounted }) => action === 'delete' && !uncounted), ...replaced].filter(
    isPlanned,
  );
}

/** Whether invalid objects stop the run. A missing right always does: skipping it would pass for a deploy. */
export function isStoppedByInvalid({ applies, rejected, removals, context }: Plan): boolean {
  const isInvalid = ({ status }: Change): boolean => status === 'invalid';
  if (removals.some(isInvalid) || applies.some((apply) => isInvalid(apply) && isMissingRight(apply.refusal)))
    return true;
  return context.settings.validationPolicy === 'ExitEarly' && [...applies, ...rejected].some(isInvalid);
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
  const guarded = plan.removals.filter((removal) => removal.guarded).map(({ id }) => nameOf(id));
  if (destroying && guarded.length > 0) {
    return `Nothing is deleted, as destroying ${listed(guarded, 10)} would lose data. To go ahead, add ${guarded.length > 1 ? 'them' : 'it'} to allow-delete.`;
  }
  if (deletions.length > (settings.maxDeletes ?? Infinity)) {
    return (
      `This run would delete ${counted(deletions.length, 'object')} (${listed(deletions.map(({ id }) => nameOf(id)))}), and max-deletes is ` +
      `${settings.maxDeletes}. To go ahead, set max-deletes: ${deletions.length}.`
    );
  }
  return undefined;
}
