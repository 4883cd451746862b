import { setTimeout as sleep } from 'node:timers/promises';
import { installCrds } from '../ephemeral/crds.js';
import { failsValidation, isSchemaMismatch } from '../kube/errors.js';
import { isKind } from '../kube/kinds.js';
import { isChange } from '../model/result.js';
import { planDueHook } from '../plan/applies/hooks.js';
import { Judge } from '../plan/applies/judge.js';
import { planObject } from '../plan/applies/plan-object.js';
import { isPlanned, type Apply } from '../plan/change.js';
import { Rank, rankOf } from '../plan/order/rank.js';
import type { Plan } from '../plan/plan.js';
import { createNamespace } from './namespaces.js';

/** Nothing tells when the server has taken up the new schema of a CRD that it already serves. */
const SCHEMA_TAKES_EFFECT_MS = 2000;
const POLL_MS = 100;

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
  const updated = new Set(foundation.filter(({ live }) => live).map(({ key }) => key));
  const deadline = performance.now() + SCHEMA_TAKES_EFFECT_MS;
  const check = async (earlier: Apply): Promise<Apply> => {
    const declared = { ...earlier.declared, servedAs: earlier.declared.resource };
    const apply = await (declared.directives.hook ? planDueHook : planObject)(declared, context);
    const isAboutSchema = apply.refusal && (isSchemaMismatch(apply.refusal) || failsValidation(apply.refusal));
    const mayBeLag = isAboutSchema && updated.has(declared.definedBy ?? '') && performance.now() < deadline;
    if (!mayBeLag) return judge.decide(apply);
    await sleep(POLL_MS, undefined, { signal });
    return check(earlier);
  };
  return {
    ...plan,
    applies: await Promise.all(plan.applies.map(async (apply) => (isWaiting(apply) ? check(apply) : apply))),
  };
}
