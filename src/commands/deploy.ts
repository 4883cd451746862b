import type { Lock } from '../inventory/lock.js';
import { namespaceId, namespaceKey } from '../kube/kinds.js';
import { Interrupted, UserError } from '../model/errors.js';
import type { Outcome } from '../model/events.js';
import type { PlanReport } from '../model/report.js';
import { isChange } from '../model/result.js';
import { departureFrom, type Approval } from '../plan/gate.js';
import type { Plan } from '../plan/plan.js';
import { readApproval } from './approval.js';
import { execute } from './execute.js';
import { tryToLock, withLock } from './locking.js';
import { createNamespace, findComingNamespaces } from './namespaces.js';
import { planFor, present, vet } from './planning.js';
import type { Session } from './session.js';

/** Shows the plan and holds it against the gate. Gives its report if it may be carried out. */
function admit(plan: Plan, approval: Approval | undefined, session: Session): PlanReport | undefined {
  const verdict = vet(plan, session);
  if (!present(plan, verdict, session)) return undefined;
  const departure = approval && departureFrom(approval, verdict.report);
  if (!departure) return verdict.report;
  throw new UserError(
    `Nothing was changed, as this is not the plan that was approved: ${departure}. Plan again, and approve that plan.`,
  );
}

async function confirm(plan: Plan, report: PlanReport, { host, signal }: Session): Promise<void> {
  const changesSomething = report.objects.some(isChange) || plan.removals.length > 0;
  if (changesSomething && host.confirm && !(await host.confirm(signal))) {
    throw new Interrupted('cancelled', 'Nothing was changed, as the plan was not confirmed.');
  }
}

/** A declared Namespace had to be created before the inventory in it could list it. */
async function recordHome({ context, applies }: Plan, { store }: Session): Promise<void> {
  const { inventory, freshNamespaces } = context;
  const home = store.address.namespace;
  const key = namespaceKey(home);
  if (!freshNamespaces.has(home) || !applies.some((apply) => apply.key === key)) return;
  await store.save({ ...inventory, entries: new Map([[key, namespaceId(home)]]) });
}

/**
 * Discovery was read before the lock was taken. Another run may have added a CRD since, and its objects would be taken
 * for gone and forgotten.
 */
async function planWithFreshKinds(session: Session, circumstances: Parameters<typeof planFor>[1]): Promise<Plan> {
  const plan = await planFor(session, circumstances);
  const { inventory, catalog } = plan.context;
  const unknown = [...inventory.entries.values()].filter(({ group, kind }) => !catalog.discovery.find(group, kind));
  if (unknown.length === 0) return plan;
  const discovery = await session.cluster.discover({ refresh: true });
  return unknown.some(({ group, kind }) => discovery.find(group, kind)) ? planFor(session, circumstances) : plan;
}

/** Of the Namespaces that were missing before the lock was taken, those that no other run has made since. */
async function stillComing(missing: Set<string>, session: Session): Promise<Set<string>> {
  missing.delete(session.store.address.namespace);
  return missing.size === 0 ? missing : findComingNamespaces(session, true);
}

async function deployUnder(lock: Lock, session: Session): Promise<Outcome> {
  const { host, store, emit } = session;
  const home = store.address.namespace;
  const freshNamespaces = new Set<string>();
  let approval = await readApproval(session);
  // Asked now, so that the answer travels while the lock is taken.
  const missing = findComingNamespaces(session, true);
  missing.catch(() => undefined);
  const isLocked = !host.confirm && (await tryToLock(lock, session));
  emit({ type: 'phase', phase: 'plan' });

  // Nobody holds the lock while a person reads the plan, and no Namespace is made for a plan that is refused.
  if (!isLocked) {
    const comingNamespaces = await findComingNamespaces(session, false);
    const first = await planFor(session, { willWrite: true, freshNamespaces, comingNamespaces });
    const report = admit(first, approval, session);
    if (!report) return 'failed';
    if (session.destroying && !first.context.inventory.exists && first.removals.length === 0) return 'succeeded';
    await confirm(first, report, session);
    if (host.confirm) approval = report;
    await createNamespace(home, first);
    // In a Namespace that is being deleted nobody can take the lock, so a destroy has no other writer to fear.
    if (!(await tryToLock(lock, session)) && !session.destroying)
      throw new UserError(`The namespace ${home} is missing or being deleted.`);
  }

  const comingNamespaces = await stillComing(await missing, session);
  const plan = await planWithFreshKinds(session, { willWrite: true, freshNamespaces, comingNamespaces });
  await recordHome(plan, session);
  if (!admit(plan, approval, session)) return 'failed';
  for (const name of comingNamespaces) await createNamespace(name, plan);
  return execute(plan, session, lock, approval !== undefined);
}

/** `apply` and `destroy`. */
export function deploy(session: Session): Promise<Outcome> {
  return withLock(session, (lock) => deployUnder(lock, session));
}
