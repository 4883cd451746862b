import type { Outcome } from '../model/events.js';
import type { Plan } from '../plan/plan.js';
import { settledObjectOf } from '../plan/values.js';
import { findComingNamespaces } from './namespaces.js';
import { planFor, present, valuesOf, vet } from './planning.js';
import type { Session } from './session.js';

/** `plan` and `plan-destroy`. A throwaway cluster may be written to, so `deepen` can check there what is deferred. */
export async function preview(session: Session, deepen = (plan: Plan): Promise<Plan> | Plan => plan): Promise<Outcome> {
  session.emit({ type: 'phase', phase: 'plan' });
  const comingNamespaces = await findComingNamespaces(session, false);
  const plan = await deepen(await planFor(session, { willWrite: false, comingNamespaces }));
  if (!present(plan, vet(plan, session), session)) return 'failed';

  const applies = new Map(plan.applies.map((apply) => [apply.key, apply]));
  session.emit({
    type: 'values',
    values: valuesOf(session, plan.applies, (key) => settledObjectOf(applies.get(key), plan.context)),
  });
  return 'succeeded';
}
