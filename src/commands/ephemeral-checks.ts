import { installCrds } from '../ephemeral/crds.js';
import { isChange } from '../model/result.js';
import { isPlanned, type Apply } from '../plan/change.js';
import { Judge } from '../plan/judge.js';
import { isKind, Rank, rankOf } from '../plan/kinds.js';
import { planDueHook } from '../plan/hooks.js';
import { planObject } from '../plan/plan-object.js';
import type { Plan } from '../plan/plan.js';
import { createNamespace } from './namespaces.js';

/** Puts the plan's Namespaces and CRDs into effect, which only a throwaway cluster allows, and checks what waited for them. */
export async function checkDeferred(plan: Plan, signal: AbortSignal): Promise<Plan> {
  const { context } = plan;
  const isWaiting = (apply: Apply): boolean =>
    isPlanned(apply) && apply.check === 'deferred' && !apply.declared.manifest.pending;
  if (!plan.applies.some(isWaiting)) return plan;

  const foundation = plan.applies.filter(
    (apply) => isPlanned(apply) && isChange(apply) && rankOf(apply.id) === Rank.foundation,
  );
  await Promise.all([
    installCrds(
      context.cluster,
      foundation.map(({ body }) => body),
      signal,
    ),
    ...foundation.filter(({ id }) => isKind(id, 'Namespace')).map(({ id }) => createNamespace(id.name, plan)),
  ]);
  const judge = new Judge(
    plan.applies.filter((apply) => !foundation.includes(apply)),
    context,
  );
  const check = async (apply: Apply): Promise<Apply> => {
    const declared = { ...apply.declared, servedAs: apply.declared.resource };
    return judge.decide(await (declared.directives.hook ? planDueHook : planObject)(declared, context));
  };
  return {
    ...plan,
    applies: await Promise.all(plan.applies.map(async (apply) => (isWaiting(apply) ? check(apply) : apply))),
  };
}
