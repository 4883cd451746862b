import { isForbidden } from '../kube/forbidden.js';
import { CONFIG_MAPS } from '../kube/resources.js';
import type { Outcome } from '../model/events.js';
import { settledObjectOf } from '../plan/applies/values.js';
import type { Plan } from '../plan/plan.js';
import { findComingNamespaces } from './namespaces.js';
import { planFor, present, valuesOf, vet } from './planning.js';
import type { Session } from './session.js';

/** A plan with no change sends no dry run, and so would not find out. This patch can never succeed. */
function isReadOnly({ cluster, store }: Session): Promise<boolean> {
  return cluster
    .patch(CONFIG_MAPS, store.address, [{ op: 'test', path: '/kind', value: '' }], { dryRun: true })
    .then(() => false, isForbidden);
}

/** `plan` and `plan-destroy`. A throwaway cluster may be written to, so `deepen` can check there what is deferred. */
export async function preview(session: Session, deepen = (plan: Plan): Promise<Plan> | Plan => plan): Promise<Outcome> {
  session.emit({ type: 'phase', phase: 'plan' });
  const planNow = async (): Promise<Plan> =>
    deepen(await planFor(session, { willWrite: false, comingNamespaces: await findComingNamespaces(session, false) }));
  const [plan, readOnly] = await Promise.all([planNow(), !session.destroying && isReadOnly(session)]);
  if (readOnly && !plan.applies.some(({ check }) => check === 'dry-run')) plan.context.forbidden.add('*');
  if (!present(plan, vet(plan, session), session)) return 'failed';

  const applies = new Map(plan.applies.map((apply) => [apply.key, apply]));
  session.emit({
    type: 'values',
    values: valuesOf(session, plan.applies, (key) => settledObjectOf(applies.get(key), plan.context)),
  });
  return 'succeeded';
}
