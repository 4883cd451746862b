import { isMissingRight } from '../cluster/api.js';
import { nameOf } from '../model/identity.js';
import { invalid, isPlanned, skipped, type Apply, type Declared } from './change.js';
import type { PlanContext } from './context.js';
import { draft, draftCreation } from './draft.js';
import { Rank, rankOf } from './kinds.js';
import { dormant, hasCompleted, planObject, readLive } from './plan-object.js';
import { objectionToCreating } from './replacement.js';
import { deferred } from './check.js';

export type HookPhase = 'pre' | 'post';

export function runsIn({ directives }: Declared, phase: HookPhase, isInstall: boolean): boolean {
  return directives.hook?.events.includes(`${phase}-${isInstall ? 'install' : 'upgrade'}`) ?? false;
}

/** A chart's hooks include the accounts and Secrets that its Jobs use. Those are applied in place. */
export function runsAfresh({ id, directives }: Declared): boolean {
  return directives.hook !== undefined && rankOf(id) === Rank.workload;
}

/** Plans a hook that is to run. */
export async function planDueHook(declared: Declared, context: PlanContext): Promise<Apply> {
  const live = runsAfresh(declared) && !context.isComing(declared.id.namespace) && (await readLive(declared, context));
  if (!live) return { ...(await planObject(declared, context)), drifted: false, message: '' };

  const existing = await draft(declared, live, context);
  if (!isPlanned(existing)) return existing;
  const replace: Apply = { ...draftCreation(declared, context), action: 'replace', live, adopted: existing.adopted };
  const danger = await context.dataGuard.objectionTo(declared.id, live);
  if (danger)
    return invalid(
      replace,
      `Running it again deletes it first, and ${danger}. To allow that, add ${nameOf(declared.id)} to allow-delete.`,
    );
  if (declared.manifest.pending) return deferred(replace, 'it uses values that only the cluster can supply');
  const objection = await objectionToCreating(replace, context);
  if (isMissingRight(objection) && !context.willWrite) return replace;
  return { ...replace, check: 'dry-run', refusal: objection };
}

/** A hook runs when the deploy changes something, when it changed itself, or when it did not succeed last time. */
export async function planHook(
  declared: Declared,
  deploy: { changesSomething: boolean; isInstall: boolean },
  context: PlanContext,
): Promise<Apply> {
  if (!runsIn(declared, 'pre', deploy.isInstall) && !runsIn(declared, 'post', deploy.isInstall)) {
    return dormant(declared, context, `This hook does not run on an ${deploy.isInstall ? 'install' : 'upgrade'}.`);
  }
  if (!deploy.changesSomething && hasCompleted(declared, context)) return dormant(declared, context, '');
  if (context.settings.hooks) return planDueHook(declared, context);
  return skipped(dormant(declared, context, ''), 'This hook is not run, as hooks is false.');
}
