import { ignoring, isRejection } from '../../kube/errors.js';
import { isForbidden } from '../../kube/forbidden.js';
import { Annotation } from '../../model/annotations.js';
import { nameOf } from '../../model/identity.js';
import { annotationOf } from '../../model/object.js';
import { followsLastDeploy } from '../../model/settings.js';
import { invalid, isPlanned, skipped, type Apply, type Declared } from '../change.js';
import type { PlanContext } from '../context.js';
import { Rank, rankOf } from '../order/rank.js';
import { deferred } from './check.js';
import { draft, draftCreation } from './draft.js';
import { dormant, hasCompleted, planObject, readLive } from './plan-object.js';
import { objectionToCreating } from './replacement.js';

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
  // It is created anew, but what a reviewer needs is how it differs from the last one.
  const diff = existing.diff.filter(({ op, drift }) => op !== 'extra' && !drift);
  const { adopted } = existing;
  const replace: Apply = { ...draftCreation(declared, context), action: 'replace', live, adopted, diff };
  const danger = await context.dataGuard.objectionTo(declared.id, live);
  if (danger)
    return invalid(
      replace,
      `Running it again deletes it first, and ${danger}. To allow that, add ${nameOf(declared.id)} to allow-delete.`,
    );
  if (declared.manifest.pending) return deferred(replace, 'it uses values that only the cluster can supply');
  const objection = await objectionToCreating(replace, context);
  if (isForbidden(objection) && !context.willWrite) return replace;
  return { ...replace, check: 'dry-run', refusal: objection };
}

/** The inventory's digest leaves secret values out, so only the live object can tell that one of those changed. */
async function isUpToDate(hook: Declared, context: PlanContext): Promise<boolean> {
  if (!hasCompleted(hook, context)) return false;
  const live = await readLive(hook, context).catch(ignoring(isRejection));
  return ((live && annotationOf(live, Annotation.digest)) ?? hook.digest) === hook.digest;
}

/**
 * A hook runs when the deploy changes something, when it changed itself, or when it did not succeed last time. The
 * accounts and Secrets among the hooks come along with any that runs, as their delete policy may have removed them.
 */
export async function planHooks(
  hooks: Declared[],
  { changesSomething, isInstall }: { changesSomething: boolean; isInstall: boolean },
  context: PlanContext,
): Promise<Apply[]> {
  const isEligible = (hook: Declared): boolean => runsIn(hook, 'pre', isInstall) || runsIn(hook, 'post', isInstall);
  const eligible = hooks.filter(isEligible);
  const isDeploy = !followsLastDeploy(context.settings.command);
  const upToDate = await Promise.all(
    eligible.map(async (hook) => !(isDeploy && changesSomething) && isUpToDate(hook, context)),
  );
  const stale = new Set(eligible.filter((_, index) => !upToDate[index]));
  // A changed script or password of the hooks is a change like any other.
  const areAllDue = [...stale].some((hook) => !runsAfresh(hook));

  const plan = async (hook: Declared): Promise<Apply> => {
    if (!isEligible(hook))
      return dormant(hook, context, `This hook does not run on an ${isInstall ? 'install' : 'upgrade'}.`);
    const isDue = areAllDue || (runsAfresh(hook) ? stale.has(hook) : stale.size > 0);
    if (!isDue) return dormant(hook, context, '');
    if (!isDeploy) return skipped(dormant(hook, context, ''), 'This hook is due, and only apply runs hooks.');
    if (context.settings.hooks) return planDueHook(hook, context);
    return skipped(dormant(hook, context, ''), 'This hook is not run, as hooks is false.');
  };
  return Promise.all(hooks.map(plan));
}
